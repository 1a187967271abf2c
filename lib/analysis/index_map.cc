#include "analysis/index_map.h"

#include <algorithm>
#include <utility>

#include "ir/dims.h"
#include "ir/status.h"

namespace kiln {
namespace {

void Require(Conditions& conditions, const Affine& not_negative) {
  if (not_negative.min() >= 0) return;
  // A boundary that falls between vectors, never inside one, needs no mask.
  const Affine whole_vectors = not_negative / not_negative.lanes();
  conditions.push_back(whole_vectors.lanes() == 1 ? whole_vectors : not_negative);
}

// Maps a position in an array whose `size` elements start at `low` and lie `step` apart back to the
// element's own position.
Affine Unpad(const Affine& position, int64_t low, int64_t step, int64_t size, Conditions& inside) {
  const Affine shifted = position - low;
  Require(inside, shifted);
  Require(inside, Affine((size - 1) * step) - shifted);
  Require(inside, (shifted % step) * -1);
  return shifted / step;
}

Affine WindowPosition(const WindowDim& window, const Affine& output, const Affine& tap,
                      int64_t size, Conditions& inside) {
  return Unpad(output * window.stride + tap * window.window_dilation, window.pad_low,
               window.base_dilation, size, inside);
}

void Place(Index& index, const Dims& dims, const Index& values, size_t first = 0) {
  for (size_t i = 0; i < dims.size(); ++i) index[dims[i]] = values[first + i];
}

ReadCase ReadEach(int64_t count, const Index& index, Conditions conditions = {}) {
  ReadCase all = {std::move(conditions), {}};
  for (int64_t i = 0; i < count; ++i) all.reads.push_back({i, index});
  return all;
}

Index GatherSource(const HloInstruction& gather, const Index& index, const StartFn& start) {
  const auto& attrs = gather.attrs<GatherAttrs>();
  const Dims& dims = gather.operand(0)->dims();
  const HloInstruction& indices = *gather.operand(1);
  Index source(dims.size());
  Place(source,
        Complement(dims.size(), Join(attrs.collapsed_slice_dims, attrs.operand_batching_dims)),
        Pick(index, attrs.offset_dims));

  Index at = Pick(index, Complement(index.size(), attrs.offset_dims));
  const bool has_vector_dim = attrs.index_vector_dim < indices.shape().rank();
  if (has_vector_dim) at.insert(at.begin() + attrs.index_vector_dim, 0);
  Place(source, attrs.operand_batching_dims, Pick(at, attrs.indices_batching_dims));
  for (int64_t i = 0; i < attrs.start_index_map.size(); ++i) {
    if (has_vector_dim) at[attrs.index_vector_dim] = i;
    const int64_t dim = attrs.start_index_map[i];
    source[dim] = source[dim] + start(indices, at, dims[dim] - attrs.slice_sizes[dim]);
  }
  return source;
}

// For the ops that take every element from their first operand.
Index Source(const HloInstruction& op, const Index& index, const StartFn& start) {
  const Dims& dims = op.operand(0)->dims();
  Index source = index;
  switch (op.opcode()) {
    case Opcode::kReshape:
      return Reshape(index, op.dims(), dims);
    case Opcode::kGather:
      return GatherSource(op, index, start);
    case Opcode::kBroadcast:
      source = Pick(index, op.attrs<DimsAttrs>().dims);
      for (size_t i = 0; i < dims.size(); ++i) {
        if (dims[i] == 1) source[i] = 0;
      }
      return source;
    case Opcode::kTranspose:
      Place(source, op.attrs<DimsAttrs>().dims, index);
      return source;
    case Opcode::kReverse:
      for (int64_t i : op.attrs<DimsAttrs>().dims) source[i] = Affine(dims[i] - 1) - index[i];
      return source;
    case Opcode::kSlice:
      for (size_t i = 0; i < dims.size(); ++i) {
        const auto& slice = op.attrs<SliceAttrs>();
        source[i] = index[i] * (op.dims()[i] > 1 ? slice.strides[i] : 0) + slice.starts[i];
      }
      return source;
    case Opcode::kDynamicSlice:
      for (size_t i = 0; i < dims.size(); ++i) {
        source[i] = index[i] + start(*op.operand(1 + i), {}, dims[i] - op.dims()[i]);
      }
      return source;
    default:
      KILN_UNREACHABLE();
  }
}

std::vector<ReadCase> PadCases(const HloInstruction& pad, Index index) {
  Conditions inside;
  for (size_t i = 0; i < index.size(); ++i) {
    const Padding& padding = pad.attrs<PadAttrs>().padding[i];
    index[i] =
        Unpad(index[i], padding.low, padding.interior + 1, pad.operand(0)->dims()[i], inside);
  }
  return {{std::move(inside), {{0, std::move(index)}}}, {{}, {{1, {}}}}};
}

std::vector<ReadCase> MaskCases(const HloInstruction& mask, const Index& index,
                                const StartFn& start) {
  if (mask.operand_count() == 2) return {ReadEach(1, index)};
  const int64_t dim = mask.attrs<IndexAttrs>().index;
  const Affine size = start(*mask.operand(1), {}, mask.dims()[dim]);
  return {ReadEach(1, index, {size - 1 - index[dim]}), {{}, {{2, {}}}}};
}

std::vector<ReadCase> ConcatenateCases(const HloInstruction& concatenate, const Index& index) {
  const int64_t dim = concatenate.attrs<IndexAttrs>().index;
  std::vector<ReadCase> cases;
  for (int64_t i = 0, low = 0; i < concatenate.operand_count() && low <= index[dim].max(); ++i) {
    const int64_t size = concatenate.operand(i)->dims()[dim];
    if (low + size > index[dim].min()) {
      ReadCase& part = cases.emplace_back(ReadCase{{}, {{i, index}}});
      part.reads[0].index[dim] = Unpad(index[dim], low, 1, size, part.conditions);
    }
    low += size;
  }
  return cases;
}

ReadCase ReduceCase(const HloInstruction& reduce, const Index& index, const Index& inner) {
  Dims reduced = reduce.attrs<DimsAttrs>().dims;
  std::sort(reduced.begin(), reduced.end());
  Index source(reduce.operand(0)->shape().rank());
  Place(source, Complement(source.size(), reduced), index);
  Place(source, reduced, inner);
  return ReadEach(reduce.operand_count() / 2, source);
}

ReadCase ReduceWindowCase(const HloInstruction& reduce, Index index, const Index& taps) {
  Conditions inside;
  for (size_t i = 0; i < index.size(); ++i) {
    index[i] = WindowPosition(reduce.attrs<WindowAttrs>().window[i], index[i], taps[i],
                              reduce.operand(0)->dims()[i], inside);
  }
  return ReadEach(reduce.operand_count() / 2, index, std::move(inside));
}

ReadCase DotCase(const HloInstruction& dot, const Index& index, const Index& inner) {
  const auto& attrs = dot.attrs<DotAttrs>();
  size_t next_free = attrs.lhs_batch.size();
  auto side = [&](int64_t operand, const Dims& batch, const Dims& contracting) {
    Index source(dot.operand(operand)->shape().rank());
    const Dims free = Complement(source.size(), Join(batch, contracting));
    Place(source, batch, index);
    Place(source, contracting, inner);
    Place(source, free, index, std::exchange(next_free, next_free + free.size()));
    return OperandRead{operand, source};
  };
  return {{},
          {side(0, attrs.lhs_batch, attrs.lhs_contracting),
           side(1, attrs.rhs_batch, attrs.rhs_contracting)}};
}

// Either kind of group splits an input dimension, and the output features alike. The loops run over
// the kernel's taps and input features in the order of the input's dimensions.
Dims ConvolutionLoopOrder(const ConvolutionAttrs& attrs) {
  const Dims input_dims = Join(attrs.input_spatial, Dims{attrs.input_feature});
  Dims order = Sequence(0, input_dims.size());
  std::sort(order.begin(), order.end(),
            [&](int64_t a, int64_t b) { return input_dims[a] < input_dims[b]; });
  return Pick(Join(attrs.kernel_spatial, Dims{attrs.kernel_input_feature}), order);
}

ReadCase ConvolutionCase(const HloInstruction& conv, const Index& index, const Index& inner) {
  const auto& attrs = conv.attrs<ConvolutionAttrs>();
  const Dims& kernel_dims = conv.operand(1)->dims();
  const Affine& feature = index[attrs.output_feature];
  const int64_t features = conv.dims()[attrs.output_feature];
  auto group = [&](int64_t groups) { return groups == 1 ? 0 : feature / (features / groups); };

  Index input(index.size()), kernel(index.size());
  Place(kernel, ConvolutionLoopOrder(attrs), inner);
  kernel[attrs.kernel_output_feature] = feature;
  input[attrs.input_batch] =
      group(attrs.batch_groups) * conv.dims()[attrs.output_batch] + index[attrs.output_batch];
  input[attrs.input_feature] =
      group(attrs.feature_groups) * kernel_dims[attrs.kernel_input_feature] +
      kernel[attrs.kernel_input_feature];
  Conditions inside;
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    const WindowDim& window = attrs.window[i];
    Affine& tap = kernel[attrs.kernel_spatial[i]];
    const int64_t dim = attrs.input_spatial[i];
    input[dim] = WindowPosition(window, index[attrs.output_spatial[i]], tap,
                                conv.operand(0)->dims()[dim], inside);
    if (window.reversed) tap = Affine(window.size - 1) - tap;
  }
  return {std::move(inside), {{0, std::move(input)}, {1, std::move(kernel)}}};
}

std::vector<ReadCase> AllCases(const HloInstruction& op, const Index& index, const Index& inner,
                               const StartFn& start) {
  switch (op.opcode()) {
    case Opcode::kPad:
      return PadCases(op, index);
    case Opcode::kMask:
      return MaskCases(op, index, start);
    case Opcode::kConcatenate:
      return ConcatenateCases(op, index);
    case Opcode::kReduce:
      return {ReduceCase(op, index, inner)};
    case Opcode::kReduceWindow:
      return {ReduceWindowCase(op, index, inner)};
    case Opcode::kDot:
      return {DotCase(op, index, inner)};
    case Opcode::kConvolution:
      return {ConvolutionCase(op, index, inner)};
    default:
      if (MovesData(op.opcode())) return {ReadEach(1, Source(op, index, start))};
      return {ReadEach(op.operand_count(), index)};
  }
}

}  // namespace

bool MovesData(Opcode opcode) {
  switch (opcode) {
    case Opcode::kBroadcast:
    case Opcode::kConcatenate:
    case Opcode::kDynamicSlice:
    case Opcode::kGather:
    case Opcode::kMask:
    case Opcode::kPad:
    case Opcode::kReshape:
    case Opcode::kReverse:
    case Opcode::kSlice:
    case Opcode::kTranspose:
      return true;
    default:
      return false;
  }
}

bool Reduces(Opcode opcode) {
  return opcode == Opcode::kReduce || opcode == Opcode::kReduceWindow || opcode == Opcode::kDot ||
         opcode == Opcode::kConvolution;
}

bool HasIndexMap(const HloInstruction& instruction) {
  const Opcode opcode = instruction.opcode();
  if (opcode == Opcode::kGetTupleElement) return Reduces(instruction.operand(0)->opcode());
  return IsElementwise(opcode) || MovesData(opcode) || Reduces(opcode) || opcode == Opcode::kIota ||
         opcode == Opcode::kBitcastConvert;
}

const Dims& IndexDims(const HloInstruction& instruction) {
  const Shape& shape = instruction.shape();
  return shape.is_tuple() ? shape.elements()[0].dims() : shape.dims();
}

std::optional<Dims> RowDims(Dims dims, int64_t rows) {
  for (int64_t& size : dims) {
    if (rows % size != 0 && size % rows != 0) return std::nullopt;
    const int64_t taken = std::min(size, rows);
    size /= taken;
    rows /= taken;
  }
  return rows == 1 ? std::optional(dims) : std::nullopt;
}

Index IndexInRow(const Dims& dims, int64_t rows, const Affine& row, const Index& within) {
  return Reshape(Join(Index{row}, within), Join(Dims{rows}, *RowDims(dims, rows)), dims);
}

Dims InnerDims(const HloInstruction& instruction) {
  Dims dims;
  switch (instruction.opcode()) {
    case Opcode::kReduce:
      dims = instruction.attrs<DimsAttrs>().dims;
      std::sort(dims.begin(), dims.end());
      return Pick(instruction.operand(0)->dims(), dims);
    case Opcode::kReduceWindow:
      for (const WindowDim& dim : instruction.attrs<WindowAttrs>().window) dims.push_back(dim.size);
      return dims;
    case Opcode::kDot:
    case Opcode::kConvolution:
      return Pick(instruction.operand(1)->dims(), DepthDims(instruction));
    default:
      return dims;
  }
}

Dims DepthDims(const HloInstruction& contraction) {
  if (const auto* dot = contraction.attrs_if<DotAttrs>()) return dot->rhs_contracting;
  return ConvolutionLoopOrder(contraction.attrs<ConvolutionAttrs>());
}

std::vector<ReadCase> CasesAt(const HloInstruction& instruction, const Index& index,
                              const Index& inner, const StartFn& start) {
  std::vector<ReadCase> cases;
  for (ReadCase& candidate : AllCases(instruction, index, inner, start)) {
    const Conditions& conditions = candidate.conditions;
    if (std::any_of(conditions.begin(), conditions.end(), [](auto& c) { return c.max() < 0; })) {
      continue;
    }
    cases.push_back(std::move(candidate));
    if (cases.back().conditions.empty()) break;
  }
  return cases;
}

}  // namespace kiln
