#include "gpu/factors.h"

#include "analysis/sources.h"
#include "passes/match.h"

namespace kiln::gpu {
namespace {

using enum ElementType;

bool IsSmallInteger(ElementType type) { return IsInteger(type) && BitWidth(type) <= 8; }
bool FitsBf16(ElementType type) { return type == kBF16 || (IsFloat(type) && BitWidth(type) <= 8); }

// Whether its elements are those of its first operand, or zeros.
bool KeepsElements(const HloInstruction& op) {
  if (op.is(Opcode::kConvert)) return WidensExactly(op);
  if (op.is(Opcode::kPad)) return IsSplat(op.operand(1), 0);
  if (op.is(Opcode::kMask)) return op.operand_count() == 2 || IsSplat(op.operand(2), 0);
  return IsRearrangement(op) || op.is(Opcode::kBroadcast) || op.is(Opcode::kDynamicSlice) ||
         op.is(Opcode::kGather);
}

}  // namespace

Precision PrecisionFor(const HloInstruction& contraction, const Narrowing& narrowing) {
  if (narrowing.Spares(contraction)) return Precision::kFull;
  return narrowing.allows_bf16   ? Precision::kBf16
         : narrowing.allows_tf32 ? Precision::kTf32
                                 : Precision::kFull;
}

Factors ChooseFactors(ElementType left, ElementType right, ElementType sum, Precision precision) {
  if (IsInteger(sum) && BitWidth(sum) == 32 && IsSmallInteger(left) && IsSmallInteger(right))
    return {IsSigned(left) ? kS8 : kU8, IsSigned(right) ? kS8 : kU8, sum};
  if (sum != kF32) return {sum, sum, sum};
  if (left == kF16 && right == kF16) return {kF16, kF16, sum};
  if (precision == Precision::kBf16 || (FitsBf16(left) && FitsBf16(right)))
    return {kBF16, kBF16, sum};
  return {sum, sum, sum, precision == Precision::kTf32};
}

bool WidensExactly(const HloInstruction& op) {
  if (!op.is(Opcode::kConvert)) return false;
  const ElementType from = op.operand(0)->type();
  return BitWidth(from) < 32 && (IsFloat(from) ? op.type() == kF32 : op.type() == kS32);
}

ElementType HoldingType(const HloInstruction& op) {
  const HloInstruction* source = &op;
  while (KeepsElements(*source)) source = source->operand(0);
  return source->type();
}

bool RoundsToTf32(const HloInstruction& op) {
  const auto* rounding = op.attrs_if<ReducePrecisionAttrs>();
  return rounding != nullptr && *rounding == kTf32 && op.type() == kF32;
}

Factors FactorsOf(const HloInstruction& contraction) {
  const HloInstruction &left = *contraction.operand(0), &right = *contraction.operand(1);
  return {left.type(), right.type(), contraction.type(), RoundsToTf32(left) && RoundsToTf32(right)};
}

}  // namespace kiln::gpu
