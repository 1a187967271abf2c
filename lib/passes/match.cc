#include "passes/match.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace kiln {

Op RepeatedElement(Op x) {
  while (x->is(Opcode::kBroadcast) || x->is(Opcode::kReshape)) x = x->operand(0);
  return x->shape().is_array() && x->shape().element_count() == 1 ? x : nullptr;
}

const Literal* Splat(Op x) {
  Op element = RepeatedElement(x);
  if (!element || !element->is(Opcode::kConstant) || IsComplex(x->type())) return nullptr;
  return &element->attrs<ConstantAttrs>().literal;
}

std::optional<double> SplatValue(Op x) {
  const Literal* splat = Splat(x);
  if (!splat) return std::nullopt;
  return splat->GetDouble(0);
}

bool IsSplat(Op x, double value) {
  const std::optional<double> found = SplatValue(x);
  return found == value && std::signbit(*found) == std::signbit(value);
}

bool AreEqualSplats(Op a, Op b) {
  const Literal *first = Splat(a), *second = Splat(b);
  return first && second && a->type() == b->type() &&
         std::memcmp(first->bytes().data(), second->bytes().data(), first->bytes().size()) == 0;
}

std::optional<int64_t> KnownStart(Op start, int64_t last) {
  if (last == 0) return 0;
  const Literal* splat = Splat(start);
  if (!splat) return std::nullopt;
  const int64_t value = splat->GetInteger(0);
  return value < 0 && IsUnsigned(start->type()) ? last : std::clamp<int64_t>(value, 0, last);
}

bool CountsAlong(Op x, int64_t dim) {
  if (x->is(Opcode::kIota)) return x->attrs<IndexAttrs>().index == dim;
  return x->is(Opcode::kBroadcast) && DimsOf(*x) == Dims{dim} &&
         x->operand(0)->dims()[0] == x->dims()[dim] && x->operand(0)->is(Opcode::kIota);
}

bool IsUsedOnlyBy(const HloInstruction& x, const HloInstruction& user) {
  auto is_user = [&](const HloInstruction::Use& use) { return use.user == &user; };
  return !x.IsRoot() && std::all_of(x.uses().begin(), x.uses().end(), is_user);
}

bool MayRepeatInit(const HloComputation& combiner, Op init) {
  const std::optional<Opcode> opcode = CombinerOpcode(combiner);
  const std::optional<double> value = SplatValue(init);
  if (!opcode || !value) return false;
  switch (*opcode) {
    case Opcode::kAnd:
    case Opcode::kOr:
    case Opcode::kMaximum:
    case Opcode::kMinimum:
      return true;
    case Opcode::kAdd:
    case Opcode::kXor:
      return *value == 0;
    case Opcode::kMultiply:
      return *value == 1;
    default:
      return false;
  }
}

bool EqualButForOnes(Dims a, Dims b) {
  std::erase(a, 1);
  std::erase(b, 1);
  return a == b;
}

bool CanApplyToArrays(const HloComputation& computation) {
  const Ops body = computation.PostOrder();
  return std::all_of(body.begin(), body.end(), [](Op x) {
    if (x->is(Opcode::kTuple)) return x->IsRoot();
    return x->shape().is_array() && x->dims().empty() &&
           (x->is(Opcode::kParameter) || x->is(Opcode::kConstant) || IsElementwise(x->opcode()));
  });
}

Op WidenSum(Builder& b, Op reduce) {
  const ElementType type = reduce->type();
  const std::optional<Opcode> opcode = CombinerOpcode(*reduce->callee());
  if (type != ElementType::kF16 && type != ElementType::kBF16) return nullptr;
  if (opcode != Opcode::kAdd && opcode != Opcode::kMultiply) return nullptr;
  const ElementType wide = ElementType::kF32;
  Op sum = b.Make(reduce->opcode(),
                  {b.Convert(reduce->operand(0), wide), b.Convert(reduce->operand(1), wide)},
                  reduce->attrs(), {MakeCombiner(reduce->parent().module(), *opcode, wide)});
  return b.Convert(sum, type);
}

}  // namespace kiln
