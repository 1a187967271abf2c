#include "analysis/contraction.h"

#include "analysis/index_map.h"
#include "ir/dims.h"

namespace kiln {

bool IsContraction(const HloInstruction& instruction) {
  return instruction.is(Opcode::kDot) || instruction.is(Opcode::kConvolution);
}

Tiling TilingOf(const HloInstruction& instruction) {
  if (instruction.is(Opcode::kDot)) return instruction.attrs<DotAttrs>().tiling;
  const auto* conv = instruction.attrs_if<ConvolutionAttrs>();
  return conv != nullptr ? conv->tiling : Tiling{};
}

void SetTiling(HloInstruction& contraction, Tiling tiling) {
  (contraction.is(Opcode::kDot) ? contraction.mutable_attrs<DotAttrs>().tiling
                                : contraction.mutable_attrs<ConvolutionAttrs>().tiling) = tiling;
}

Dims ColumnDims(const HloInstruction& contraction) {
  if (const auto* conv = contraction.attrs_if<ConvolutionAttrs>()) {
    return {conv->kernel_output_feature};
  }
  const auto& dot = contraction.attrs<DotAttrs>();
  return Complement(contraction.operand(1)->shape().rank(),
                    Join(dot.rhs_batch, dot.rhs_contracting));
}

MatrixSizes MatrixSizesOf(const HloInstruction& contraction) {
  const Dims& right = contraction.operand(1)->dims();
  MatrixSizes sizes = {.columns = Product(Pick(right, ColumnDims(contraction))),
                       .depth = Product(InnerDims(contraction))};
  if (const auto* conv = contraction.attrs_if<ConvolutionAttrs>()) {
    sizes.batches = conv->feature_groups * conv->batch_groups;
    sizes.columns /= sizes.batches;
  } else {
    sizes.batches = Product(Pick(right, contraction.attrs<DotAttrs>().rhs_batch));
  }
  sizes.rows = contraction.shape().element_count() / sizes.batches / sizes.columns;
  return sizes;
}

Index ResultIndex(const HloInstruction& contraction, const Affine& batch, const Affine& row,
                  const Affine& column) {
  const MatrixSizes sizes = MatrixSizesOf(contraction);
  const Dims& dims = contraction.dims();
  const auto* conv = contraction.attrs_if<ConvolutionAttrs>();
  if (conv == nullptr) {
    return Reshape({batch, row, column}, {sizes.batches, sizes.rows, sizes.columns}, dims);
  }
  Index index = Delinearize(row, Pick(dims, Complement(dims.size(), {conv->output_feature})));
  index.insert(index.begin() + conv->output_feature, batch * sizes.columns + column);
  return index;
}

}  // namespace kiln
