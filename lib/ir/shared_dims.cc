#include "ir/shared_dims.h"

#include <algorithm>

#include "ir/dims.h"

namespace kiln {
namespace {

// Attributes come from files, so a dimension may be out of range.
void Label(Dims& labels, const Dims& dims, const Dims& with) {
  for (size_t i = 0; i < std::min(dims.size(), with.size()); ++i) {
    if (dims[i] >= 0 && dims[i] < std::ssize(labels)) labels[dims[i]] = with[i];
  }
}

void LabelFrom(Dims& labels, const Dims& dims, int64_t first) {
  Label(labels, dims, Sequence(first, first + std::ssize(dims)));
}

Dims Unlabelled(const Dims& labels) {
  Dims rest = Sequence(0, std::ssize(labels));
  std::erase_if(rest, [&](int64_t d) { return labels[d] != kUnshared; });
  return rest;
}

void LabelDot(Dims& labels, const DotAttrs& dot, const Ops& operands, bool is_left) {
  LabelFrom(labels, is_left ? dot.lhs_batch : dot.rhs_batch, 0);
  LabelFrom(labels, is_left ? dot.lhs_contracting : dot.rhs_contracting, kFirstCombined);
  LabelFrom(labels, Unlabelled(labels),
            is_left ? std::ssize(dot.lhs_batch)
                    : operands[0]->shape().rank() - std::ssize(dot.lhs_contracting));
}

void LabelGather(Dims& labels, const GatherAttrs& gather, const Ops& operands, bool is_indices) {
  Dims of_indices(operands[1]->shape().rank(), kUnshared), batch = Unlabelled(of_indices);
  std::erase(batch, gather.index_vector_dim);
  Dims places = Sequence(0, std::ssize(batch) + std::ssize(gather.offset_dims));
  std::erase_if(places, [&](int64_t d) { return Contains(gather.offset_dims, d); });
  Label(of_indices, batch, places);
  if (is_indices) return void(labels = of_indices);

  Dims window = Unlabelled(labels);
  const Dims dropped = Join(gather.collapsed_slice_dims, gather.operand_batching_dims);
  std::erase_if(window, [&](int64_t d) { return Contains(dropped, d); });
  Label(labels, window, gather.offset_dims);
  for (int64_t d : window) {
    if (d >= std::ssize(gather.slice_sizes) || gather.slice_sizes[d] != operands[0]->dims()[d])
      labels[d] = kUnshared;
  }
  Dims paired = gather.indices_batching_dims;
  for (int64_t& d : paired) d = d >= 0 && d < std::ssize(of_indices) ? of_indices[d] : kUnshared;
  Label(labels, gather.operand_batching_dims, paired);
}

}  // namespace

Dims SharedDims(Opcode opcode, const Attrs& attrs, const Ops& operands, int64_t operand) {
  using enum Opcode;
  const Dims& dims = operands[operand]->dims();
  Dims labels(dims.size(), kUnshared);
  const auto keep_if = [&](const auto& each, const auto& keeps) {
    for (size_t d = 0; d < std::min(dims.size(), each.size()); ++d) {
      if (keeps(each[d], d)) labels[d] = static_cast<int64_t>(d);
    }
  };
  const auto keep_below = [&](int64_t end) {
    keep_if(dims, [&](int64_t, int64_t d) { return d < end; });
  };
  const auto keep_all_but = [&](const Dims& others) {
    keep_if(dims, [&](int64_t, int64_t d) { return !Contains(others, d); });
  };
  switch (IsElementwise(opcode) ? kMap : opcode) {
    case kBitcastConvert:
    case kCopy:
    case kMap:
    case kMask:
    case kOptBarrier:
      keep_all_but({});
      break;
    case kBroadcast:
      Label(labels, Unlabelled(labels), std::get<DimsAttrs>(attrs).dims);
      break;
    case kTranspose:
      LabelFrom(labels, std::get<DimsAttrs>(attrs).dims, 0);
      break;
    case kReverse:
      keep_all_but(std::get<DimsAttrs>(attrs).dims);
      break;
    case kConcatenate:
      keep_all_but({std::get<IndexAttrs>(attrs).index});
      break;
    case kSlice: {
      const auto& slice = std::get<SliceAttrs>(attrs);
      keep_if(slice.starts, [&](int64_t start, size_t d) {
        return start == 0 && slice.limits[d] == dims[d] && slice.strides[d] == 1;
      });
      break;
    }
    case kPad:
      keep_if(std::get<PadAttrs>(attrs).padding, [](Padding p, size_t) { return p == Padding(); });
      break;
    case kDynamicSlice:
      if (operand == 0)
        keep_if(std::get<DimsAttrs>(attrs).dims, [&](int64_t n, size_t d) { return n == dims[d]; });
      break;
    case kDynamicUpdateSlice:
      if (operand == 0) keep_all_but({});
      break;
    case kScatter:
      if (operand < std::ssize(operands) / 2) keep_all_but({});
      break;
    case kGather:
      LabelGather(labels, std::get<GatherAttrs>(attrs), operands, operand == 1);
      break;
    case kDot:
      LabelDot(labels, std::get<DotAttrs>(attrs), operands, operand == 0);
      break;
    case kConvolution: {
      const auto& conv = std::get<ConvolutionAttrs>(attrs);
      if (operand == 0 && conv.batch_groups == 1)
        Label(labels, {conv.input_batch}, {conv.output_batch});
      break;
    }
    case kReduce:
      LabelFrom(labels, std::get<DimsAttrs>(attrs).dims, kFirstCombined);
      LabelFrom(labels, Unlabelled(labels), 0);
      break;
    case kReduceWindow:
    case kSelectAndScatter:
      keep_if(std::get<WindowAttrs>(attrs).window,
              [](WindowDim window, size_t) { return window == WindowDim(); });
      break;
    case kSort:
      keep_all_but({});
      LabelFrom(labels, {std::get<SortAttrs>(attrs).dimension}, kFirstCombined);
      break;
    case kTopK:
      keep_below(std::ssize(dims) - 1);
      break;
    case kCholesky:
    case kTriangularSolve:
      keep_below(std::ssize(dims) - 2);
      break;
    case kFft:
      keep_below(std::ssize(dims) - std::ssize(std::get<FftAttrs>(attrs).lengths));
      break;
    default:
      break;
  }
  return labels;
}

}  // namespace kiln
