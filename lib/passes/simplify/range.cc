#include "passes/simplify/range.h"

#include <algorithm>
#include <limits>

#include "kiln/instruction.h"

namespace kiln {
namespace {

using MaybeRange = std::optional<IntegerRange>;

constexpr int kMaxDepth = 6;
constexpr int64_t kMaxScannedElements = 1 << 12;

MaybeRange RangeOfLiteral(const Literal& literal) {
  const int64_t count = literal.shape().element_count();
  if (count == 0 || count > kMaxScannedElements) return std::nullopt;
  IntegerRange range = {literal.GetInteger(0), literal.GetInteger(0)};
  for (int64_t i = 1; i < count; ++i) {
    const int64_t value = literal.GetInteger(i);
    range = {std::min(range.low, value), std::max(range.high, value)};
  }
  return range;
}

MaybeRange ApplyExactly(Opcode opcode, int64_t a, int64_t b) {
  int64_t result = opcode == Opcode::kMaximum ? std::max(a, b) : std::min(a, b);
  if ((opcode == Opcode::kAdd && __builtin_add_overflow(a, b, &result)) ||
      (opcode == Opcode::kSubtract && __builtin_sub_overflow(a, b, &result)) ||
      (opcode == Opcode::kMultiply && __builtin_mul_overflow(a, b, &result))) {
    return std::nullopt;
  }
  return IntegerRange{result, result};
}

MaybeRange Union(const MaybeRange& a, const MaybeRange& b) {
  if (!a || !b) return std::nullopt;
  return IntegerRange{std::min(a->low, b->low), std::max(a->high, b->high)};
}

// For ops that take their extremes at the ends of their operands' ranges.
MaybeRange ApplyToEnds(Opcode opcode, const MaybeRange& a, const MaybeRange& b) {
  if (!a || !b) return std::nullopt;
  return Union(
      Union(ApplyExactly(opcode, a->low, b->low), ApplyExactly(opcode, a->low, b->high)),
      Union(ApplyExactly(opcode, a->high, b->low), ApplyExactly(opcode, a->high, b->high)));
}

MaybeRange RangeAtDepth(Op x, int depth);

// The range that `x` would have if its type did not wrap.
MaybeRange UnwrappedRange(Op x, int depth) {
  auto operand = [&](int64_t i) { return RangeAtDepth(x->operand(i), depth + 1); };
  switch (x->opcode()) {
    case Opcode::kConstant:
      return RangeOfLiteral(x->attrs<ConstantAttrs>().literal);
    case Opcode::kIota:
      return IntegerRange{0, x->shape().dim(x->attrs<IndexAttrs>().index) - 1};
    case Opcode::kBroadcast:
    case Opcode::kConvert:
    case Opcode::kDynamicSlice:
    case Opcode::kReshape:
    case Opcode::kReverse:
    case Opcode::kSlice:
    case Opcode::kTranspose:
      return operand(0);
    case Opcode::kAdd:
    case Opcode::kMaximum:
    case Opcode::kMinimum:
    case Opcode::kMultiply:
    case Opcode::kSubtract:
      return ApplyToEnds(x->opcode(), operand(0), operand(1));
    case Opcode::kClamp:
      return ApplyToEnds(Opcode::kMinimum, ApplyToEnds(Opcode::kMaximum, operand(0), operand(1)),
                         operand(2));
    case Opcode::kSelect:
      return Union(operand(1), operand(2));
    default:
      return std::nullopt;
  }
}

MaybeRange RangeAtDepth(Op x, int depth) {
  if (!IsInteger(x->type()) && x->type() != ElementType::kPred) return std::nullopt;
  const IntegerRange whole = RangeOfType(x->type());
  const MaybeRange range = depth < kMaxDepth ? UnwrappedRange(x, depth) : std::nullopt;
  if (range && whole.Contains(*range)) return range;
  return x->type() == ElementType::kU64 ? std::nullopt : MaybeRange(whole);
}

}  // namespace

IntegerRange RangeOfType(ElementType type) {
  const int magnitude_bits = std::min(63, BitWidth(type) - (IsSigned(type) ? 1 : 0));
  const int64_t high = std::numeric_limits<int64_t>::max() >> (63 - magnitude_bits);
  return {IsSigned(type) ? -high - 1 : 0, high};
}

std::optional<IntegerRange> RangeOf(Op x) { return RangeAtDepth(x, 0); }

}  // namespace kiln
