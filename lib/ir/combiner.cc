#include "ir/combiner.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

namespace kiln {

std::optional<Opcode> CombinerOpcode(const HloComputation& combiner) {
  const HloInstruction& root = *combiner.root();
  if (!IsCommutative(root.opcode()) || root.operand(0) == root.operand(1)) return std::nullopt;
  for (const HloInstruction* operand : root.operands()) {
    if (!operand->is(Opcode::kParameter)) return std::nullopt;
  }
  return root.opcode();
}

// Numbers the values of both versions, so that equal ones get equal numbers.
bool Commutes(const HloComputation& combiner) {
  const auto count = std::ssize(combiner.parameters());
  std::map<std::pair<int64_t, Dims>, int64_t> known;
  const auto root_number = [&](int64_t shift) {
    Dims numbers(combiner.id_limit());
    for (const HloInstruction* x : combiner.PostOrder()) {
      Dims operands;
      for (const HloInstruction* operand : x->operands())
        operands.push_back(numbers[operand->id()]);
      if (IsCommutative(x->opcode())) std::ranges::sort(operands);
      // Any other op is taken to equal only itself.
      const bool is_plain = IsElementwise(x->opcode()) && x->attrs_if<NoAttrs>() != nullptr &&
                            x->operand_count() == 2;
      const int64_t kind = is_plain ? -1 - static_cast<int64_t>(x->opcode()) : x->id();
      numbers[x->id()] =
          x->is(Opcode::kParameter)
              ? (x->attrs<IndexAttrs>().index + shift) % count
              : known.try_emplace({kind, operands}, count + std::ssize(known)).first->second;
    }
    return numbers[combiner.root()->id()];
  };
  return root_number(0) == root_number(count / 2);
}

std::optional<Literal> IdentityOf(const HloComputation& combiner) {
  const std::optional<Opcode> opcode = CombinerOpcode(combiner);
  const ElementType type = combiner.root()->type();
  // Some floats of a byte or less have no infinity, and one has no zero.
  if (!opcode || (IsFloat(type) && ByteWidth(type) == 1)) return std::nullopt;
  // Conversion to an integer saturates, and to pred asks for non-zero.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (*opcode) {
    case Opcode::kAdd:
    case Opcode::kOr:
    case Opcode::kXor:
      return Literal::Scalar(type, -0.0);
    case Opcode::kMultiply:
      return Literal::Scalar(type, 1);
    case Opcode::kAnd:
      return Literal::Scalar(type, IsSigned(type) ? -1 : kInfinity);
    case Opcode::kMaximum:
      return Literal::Scalar(type, type == ElementType::kPred ? 0 : -kInfinity);
    case Opcode::kMinimum:
      return Literal::Scalar(type, kInfinity);
    default:
      return std::nullopt;
  }
}

}  // namespace kiln
