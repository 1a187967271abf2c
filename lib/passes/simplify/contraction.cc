// Rules that fold transposes and pads into the attributes of dot and convolution. One that is tiled
// has been given its form, and keeps it.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "passes/convolution_dims.h"
#include "passes/simplify/rules.h"

namespace kiln {
namespace {

// Looks through a transpose of one operand of a dot, unless it reorders the result.
bool SkipTranspose(Op& operand, Dims& contracting, Dims& batch) {
  if (!operand->is(Opcode::kTranspose)) return false;
  const Dims& sources = DimsOf(*operand);
  const Dims free = Pick(sources, Complement(operand->shape().rank(), Join(contracting, batch)));
  if (!std::is_sorted(free.begin(), free.end())) return false;
  contracting = Pick(sources, contracting);
  batch = Pick(sources, batch);
  operand = operand->operand(0);
  return true;
}

Op DotOfTranspose(Rewriter& b, HloInstruction& dot) {
  DotAttrs attrs = dot.attrs<DotAttrs>();
  if (attrs.tiling.tiled) return nullptr;
  Op lhs = dot.operand(0), rhs = dot.operand(1);
  if (!SkipTranspose(lhs, attrs.lhs_contracting, attrs.lhs_batch) &&
      !SkipTranspose(rhs, attrs.rhs_contracting, attrs.rhs_batch)) {
    return nullptr;
  }
  return b.Dot(lhs, rhs, attrs, dot.type());
}

// transpose(dot(x, y)) => dot(y, x), or a transpose of it that leaves the last dimension in place.
Op TransposeOfDot(Rewriter& b, HloInstruction& transpose) {
  Op dot = transpose.operand(0);
  if (!dot->is(Opcode::kDot) || !IsUsedOnlyBy(*dot, transpose)) return nullptr;
  const auto& attrs = dot->attrs<DotAttrs>();
  const int64_t rank = dot->shape().rank(), lhs_begin = std::ssize(attrs.lhs_batch);
  const int64_t rhs_begin = dot->operand(0)->shape().rank() - std::ssize(attrs.lhs_contracting);
  if (attrs.tiling.tiled || lhs_begin == rhs_begin || rhs_begin == rank) return nullptr;
  if (DimsOf(transpose).back() != rhs_begin - 1) return nullptr;
  Op swapped =
      b.Dot(dot->operand(1), dot->operand(0),
            {attrs.rhs_contracting, attrs.lhs_contracting, attrs.rhs_batch, attrs.lhs_batch},
            dot->type());
  const Dims order =
      Join(Sequence(0, lhs_begin), Sequence(rhs_begin, rank), Sequence(lhs_begin, rhs_begin));
  return b.Transpose(swapped, Pick(InversePermutation(order), DimsOf(transpose)));
}

// A transpose that brings the input's features last stays: it is the layout that runs fastest.
Op ConvolutionOfTranspose(Rewriter& b, HloInstruction& convolution) {
  ConvolutionAttrs attrs = convolution.attrs<ConvolutionAttrs>();
  if (attrs.tiling.tiled) return nullptr;
  Op input = convolution.operand(0), kernel = convolution.operand(1);
  const int64_t last = input->shape().rank() - 1;
  if (kernel->is(Opcode::kTranspose)) {
    RenumberKernel(attrs, DimsOf(*kernel));
    kernel = kernel->operand(0);
  } else if (input->is(Opcode::kTranspose) &&
             (attrs.input_feature != last || DimsOf(*input)[last] == last)) {
    RenumberInput(attrs, DimsOf(*input));
    input = input->operand(0);
  } else {
    return nullptr;
  }
  return b.Convolution(input, kernel, attrs, convolution.type());
}

// Only where the result then has its features last.
Op TransposeOfConvolution(Rewriter& b, HloInstruction& transpose) {
  Op convolution = transpose.operand(0);
  if (!convolution->is(Opcode::kConvolution) || !IsUsedOnlyBy(*convolution, transpose))
    return nullptr;
  ConvolutionAttrs attrs = convolution->attrs<ConvolutionAttrs>();
  if (attrs.tiling.tiled || DimsOf(transpose).back() != attrs.output_feature) return nullptr;
  RenumberOutput(attrs, InversePermutation(DimsOf(transpose)));
  return b.Convolution(convolution->operand(0), convolution->operand(1), attrs, transpose.type());
}

Op ConvolutionOfPad(Rewriter& b, HloInstruction& convolution) {
  Op pad = convolution.operand(0);
  if (!OnlyAddsEdges(*pad) || !IsSplat(pad->operand(1), 0)) return nullptr;
  ConvolutionAttrs attrs = convolution.attrs<ConvolutionAttrs>();
  const std::vector<Padding>& padding = pad->attrs<PadAttrs>().padding;
  if (attrs.tiling.tiled || padding[attrs.input_batch] != Padding{} ||
      padding[attrs.input_feature] != Padding{})
    return nullptr;
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    if (!AddPadding(attrs.window[i], padding[attrs.input_spatial[i]])) return nullptr;
  }
  return b.Convolution(pad->operand(0), convolution.operand(1), attrs, convolution.type());
}

}  // namespace

Rules ContractionRules() {
  return {
      {Opcode::kDot, DotOfTranspose},
      {Opcode::kTranspose, TransposeOfDot},
      {Opcode::kConvolution, ConvolutionOfTranspose},
      {Opcode::kConvolution, ConvolutionOfPad},
      {Opcode::kTranspose, TransposeOfConvolution},
  };
}

}  // namespace kiln
