// An array with a dynamic dimension is held at its run-time size, so most ops need not know of it.
#include <algorithm>

#include "interpreter/numbers.h"
#include "interpreter/ops.h"
#include "interpreter/windows.h"
#include "ir/check.h"
#include "ir/dims.h"
#include "ir/reshape_groups.h"

namespace kiln::interpreter {
namespace {

void SetSize(Literal& x, int64_t dimension, int64_t size) {
  Dims dims = x.shape().dims();
  dims[dimension] = size;
  x = Resize(x, dims);
}

// Cuts the arrays to the sizes that all have, except along `free`. Scalars stay as they are.
void CropToCommonSizes(std::span<Literal> arrays, int64_t free = -1) {
  for (Literal& x : arrays) {
    for (const Literal& other : arrays) {
      for (int64_t d = 0; d < std::min(x.shape().rank(), other.shape().rank()); ++d) {
        if (d != free) SetSize(x, d, std::min(x.shape().dim(d), other.shape().dim(d)));
      }
    }
  }
}

void CropPairs(Literal& a, const Dims& a_dims, Literal& b, const Dims& b_dims) {
  for (size_t k = 0; k < a_dims.size(); ++k) {
    const int64_t size = std::min(a.shape().dim(a_dims[k]), b.shape().dim(b_dims[k]));
    SetSize(a, a_dims[k], size);
    SetSize(b, b_dims[k], size);
  }
}

void GrowToBound(const HloInstruction& instruction, Leaves& operands, int64_t k, int64_t d) {
  if (d < operands[k].shape().rank()) SetSize(operands[k], d, instruction.operand(k)->dims()[d]);
}

void ReconcileScatter(const HloInstruction& scatter, Leaves& operands) {
  const auto& attrs = scatter.attrs<ScatterAttrs>();
  const int64_t count = std::ssize(operands) / 2;
  Literal &indices = operands[count], &update = operands.back();
  GrowToBound(scatter, operands, count, attrs.index_vector_dim);
  CropToCommonSizes(std::span(operands).first(count));
  CropToCommonSizes(std::span(operands).last(count));
  CropPairs(indices, Complement(indices.shape().rank(), {attrs.index_vector_dim}), update,
            Complement(update.shape().rank(), attrs.update_window_dims));
  const Dims window_dims = Complement(
      operands[0].shape().rank(), Join(attrs.inserted_window_dims, attrs.operand_batching_dims));
  Literal operand = operands[0];
  CropPairs(operand, window_dims, update, attrs.update_window_dims);
  CropToCommonSizes(std::span(operands).last(count));
}

int64_t SizeWithin(const Literal& size, int64_t bound) {
  return std::clamp<int64_t>(IndexAt(size, 0), 0, bound);
}

}  // namespace

absl::Status CheckGivenSizes(const HloInstruction& instruction, const Leaves& operands) {
  const bool is_reshape = instruction.is(Opcode::kDynamicReshape);
  if (!is_reshape && !instruction.is(Opcode::kSetDimensionSize)) return absl::OkStatus();
  for (int64_t k = 1; k < std::ssize(operands); ++k) {
    const int64_t d = is_reshape ? k - 1 : instruction.attrs<IndexAttrs>().index;
    const int64_t size = operands[k].GetInteger(0), bound = instruction.dims()[d];
    if (size < 0 || size > bound) return FailedCheck(SizeMessage(instruction, d, bound), {size});
  }
  return absl::OkStatus();
}

void ReconcileSizes(const HloInstruction& instruction, Leaves& operands) {
  using enum Opcode;
  if (IsElementwise(instruction.opcode())) return CropToCommonSizes(operands);
  switch (instruction.opcode()) {
    case kDynamicUpdateSlice: {
      Leaves pair = {operands[0], operands[1]};
      CropToCommonSizes(pair);
      operands[1] = pair[1];
      return;
    }
    case kMap:
    case kReduce:
    case kReduceWindow:
    case kSort:
      return CropToCommonSizes(operands);
    case kConcatenate:
      return CropToCommonSizes(operands, instruction.attrs<IndexAttrs>().index);
    case kDot: {
      const auto& dot = instruction.attrs<DotAttrs>();
      return CropPairs(operands[0], Join(dot.lhs_batch, dot.lhs_contracting), operands[1],
                       Join(dot.rhs_batch, dot.rhs_contracting));
    }
    case kConvolution:
      operands[1] = Resize(operands[1], instruction.operand(1)->dims());
      return GrowToBound(instruction, operands, 0,
                         instruction.attrs<ConvolutionAttrs>().input_feature);
    case kGather:
      return GrowToBound(instruction, operands, 1,
                         instruction.attrs<GatherAttrs>().index_vector_dim);
    case kScatter:
      return ReconcileScatter(instruction, operands);
    case kSelectAndScatter:
      operands[1] = Resize(operands[1], WindowCounts(operands[0].shape().dims(),
                                                     instruction.attrs<WindowAttrs>().window));
      return;
    case kBitcastConvert:
      if (instruction.shape().rank() >= operands[0].shape().rank()) return;
      return GrowToBound(instruction, operands, 0, instruction.shape().rank());
    case kBroadcast:
    case kDynamicReshape:
    case kDynamicSlice:
    case kGetDimensionSize:
    case kPad:
    case kReshape:
    case kReverse:
    case kSetDimensionSize:
    case kSlice:
    case kTopK:
    case kTranspose:
      return;
    default:
      for (int64_t k = 0; k < instruction.operand_count(); ++k) {
        operands[k] = Resize(operands[k], instruction.operand(k)->dims());
      }
  }
}

Dims BroadcastDims(const HloInstruction& broadcast, const Literal& x) {
  Dims dims = broadcast.dims();
  const Dims& mapping = broadcast.attrs<DimsAttrs>().dims;
  for (size_t d = 0; d < mapping.size(); ++d) {
    const int64_t size = x.shape().dim(d);
    if (size != broadcast.operand(0)->dims()[d]) dims[mapping[d]] = size;
  }
  return dims;
}

Literal ReshapeWithin(const Literal& x, const HloInstruction& reshape) {
  const Shape& bounds = reshape.shape();
  Dims dims = bounds.dims();
  for (const ReshapeGroup& group : ReshapeGroups(reshape.operand(0)->shape(), bounds)) {
    const int64_t count = Product(Pick(x.shape().dims(), group.from));
    // The first dynamic dimension that can account for the missing elements does.
    for (int64_t d : group.to) {
      if (Product(Pick(dims, group.to)) == count) break;
      const int64_t others = Product(Pick(dims, group.to)) / dims[d];
      if (bounds.is_dynamic(d) && count % others == 0) dims[d] = count / others;
    }
  }
  return Reshape(Resize(Flatten(x), {Product(dims)}), dims);
}

Literal SetDimensionSize(const HloInstruction& instruction, const Leaves& operands) {
  const int64_t dimension = instruction.attrs<IndexAttrs>().index;
  Literal x = operands[0];
  SetSize(x, dimension, SizeWithin(operands[1], instruction.dims()[dimension]));
  return x;
}

Literal DynamicReshape(const Leaves& operands, const Dims& bounds) {
  Dims dims;
  for (size_t d = 0; d < bounds.size(); ++d) dims.push_back(SizeWithin(operands[d + 1], bounds[d]));
  return Reshape(Resize(Flatten(operands[0]), {Product(dims)}), dims);
}

}  // namespace kiln::interpreter
