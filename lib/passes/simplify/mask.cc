// Rules for masks. They sink below views, so that a dot or a reduce can still take those in.
#include "passes/masks.h"
#include "passes/simplify/rules.h"

namespace kiln {
namespace {

int64_t MaskedDim(const HloInstruction& mask) { return mask.attrs<IndexAttrs>().index; }

// The same size and fill on another array.
Op MaskLike(Rewriter& b, const HloInstruction& mask, Op x, int64_t dim) {
  Ops operands = mask.operands();
  operands[0] = x;
  return b.Make(Opcode::kMask, operands, IndexAttrs{dim});
}

Op DropIdleMask(Rewriter&, HloInstruction& mask) {
  const std::optional<double> size = SplatValue(mask.operand(1));
  const bool is_idle =
      (size && *size >= static_cast<double>(mask.dims()[MaskedDim(mask)])) ||
      (mask.operand_count() == 3 && AreEqualSplats(mask.operand(0), mask.operand(2)));
  return is_idle ? mask.operand(0) : nullptr;
}

Op MergeMasks(Rewriter& b, HloInstruction& mask) {
  Op inner = mask.operand(0);
  const bool is_same = inner->is(Opcode::kMask) && inner->attrs() == mask.attrs() &&
                       inner->operand(1) == mask.operand(1);
  return is_same ? MaskLike(b, mask, inner->operand(0), MaskedDim(mask)) : nullptr;
}

Op MaskOfView(Rewriter& b, HloInstruction& mask) {
  const Op view = mask.operand(0);
  const std::optional<Axis> axis = AxisBefore({view, MaskedDim(mask)});
  if (!axis || view->is(Opcode::kBroadcast) || mask.operand_count() == 2) return nullptr;
  return b.Like(*view, {MaskLike(b, mask, axis->array, axis->dim)}, view->dims());
}

}  // namespace

Rules MaskRules() {
  return {
      {Opcode::kMask, DropIdleMask},
      {Opcode::kMask, MergeMasks},
      {Opcode::kMask, MaskOfView},
  };
}

}  // namespace kiln
