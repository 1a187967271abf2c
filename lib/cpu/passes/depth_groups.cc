#include "cpu/passes/depth_groups.h"

#include <algorithm>

#include "analysis/index_map.h"
#include "cpu/thresholds.h"
#include "cpu/tiles.h"
#include "ir/dims.h"
#include "ir/limits.h"
#include "ir/status.h"
#include "kiln/builder.h"
#include "passes/weights/known.h"

namespace kiln::cpu {
namespace {

using enum ElementType;

bool IsByte(ElementType type) { return type == kS8 || type == kU8; }

Op BeforeWidening(Op x, ElementType wide) {
  const bool widens = x->is(Opcode::kConvert) && x->type() == wide && BitWidth(wide) == 32;
  return widens ? x->operand(0) : x;
}

// [..., n, ...] => [..., n / group, ..., group].
Op SplitOff(Builder& b, Op x, int64_t dim, int64_t group) {
  Dims dims = x->dims();
  dims[dim] /= group;
  dims.insert(dims.begin() + dim + 1, group);
  const Dims order = Join(Complement(std::ssize(dims), {dim + 1}), Dims{dim + 1});
  x = b.Reshape(x, dims);
  return IsIdentity(order) ? x : b.Transpose(x, order);
}

absl::StatusOr<Op> SumOverDepth(Builder& b, const HloInstruction& op) {
  Op sums = b.Reduce({b.Convert(op.operand(1), kS32)}, {b.Full(Shape(kS32, {}), 0)}, DepthDims(op),
                     MakeCombiner(op.parent().module(), Opcode::kAdd, kS32));
  KILN_RETURN_IF_ERROR(b.status());
  return IsKnown(*op.operand(1)) ? Precompute(b, sums) : sums;
}

// What the result loses when each byte on the left is taken as `offset` more than it is.
Op Correction(Builder& b, const HloInstruction& op, Op sums, double offset) {
  const Dims kept = Complement(op.operand(1)->shape().rank(), DepthDims(op));
  Dims positions;
  if (const auto* dot = op.attrs_if<DotAttrs>()) {
    int64_t column = op.shape().rank() - std::ssize(ColumnDims(op));
    for (int64_t dim : kept) {
      const auto batch = std::ranges::find(dot->rhs_batch, dim);
      positions.push_back(batch == dot->rhs_batch.end() ? column++
                                                        : batch - dot->rhs_batch.begin());
    }
  } else {
    positions = {op.attrs<ConvolutionAttrs>().output_feature};
  }
  return b.Multiply(b.Broadcast(sums, op.dims(), positions),
                    b.Full(Shape(kS32, op.dims()), -offset));
}

Op Grouped(Builder& b, const HloInstruction& op, Op left, Op right, ElementType type) {
  const int64_t group = 4 / ByteWidth(left->type());
  const int64_t left_rank = left->shape().rank(), right_rank = op.operand(1)->shape().rank();
  const auto* dot = op.attrs_if<DotAttrs>();
  left = SplitOff(b, left, dot != nullptr ? dot->lhs_contracting.back() : left_rank - 1, group);
  if (left == nullptr) return nullptr;
  // Each group must lie together in memory.
  left = b.Make(Opcode::kOptBarrier, {left});
  if (dot != nullptr) {
    DotAttrs attrs = *dot;
    attrs.tiling.depth_group = group;
    attrs.lhs_contracting.push_back(left_rank);
    attrs.rhs_contracting.push_back(right_rank);
    return b.Dot(left, right, attrs, type);
  }
  // The group is one more spatial dimension, which the window covers.
  ConvolutionAttrs attrs = op.attrs<ConvolutionAttrs>();
  attrs.tiling.depth_group = group;
  attrs.window.push_back({.size = group});
  for (Dims* spatial : {&attrs.input_spatial, &attrs.kernel_spatial, &attrs.output_spatial})
    spatial->push_back(left_rank);
  return b.Convolution(left, right, attrs, type);
}

}  // namespace

bool NarrowForGroups(Builder& b, Op op, const Machine& machine, const Narrowing& narrowing,
                     const PassOptions& options) {
  Op left = BeforeWidening(op->operand(0), op->type());
  Op right = BeforeWidening(op->operand(1), op->type());
  const bool on_bytes = (machine.multiplies_bytes || machine.multiplies_words) &&
                        IsByte(left->type()) && IsByte(right->type()) && IsInteger(op->type()) &&
                        BitWidth(op->type()) <= 32;
  const bool allows_bf16 = narrowing.allows_bf16 && !narrowing.Spares(*op);
  // The instruction flushes denormals. A weight that is still f32 is meant to stay so.
  const bool may_flush =
      allows_bf16 || (!options.strict_numerics && !op->parent().module().keeps_denormals());
  const auto takes_bf16 = [&](Op x) {
    return x->type() == kBF16 || (allows_bf16 && x->type() == kF32 && !IsWeight(*x));
  };
  const bool on_bf16 = machine.multiplies_bf16 && may_flush && takes_bf16(left) &&
                       takes_bf16(right) && (op->type() == kBF16 || op->type() == kF32);
  if (!on_bytes && !on_bf16) return false;

  const MatrixSizes sizes = MatrixSizesOf(*op);
  const auto* conv = op->attrs_if<ConvolutionAttrs>();
  if (conv != nullptr && (sizes.batches > 1 || conv->input_feature != op->shape().rank() - 1))
    return false;
  const int64_t rank = std::max(left->shape().rank(), right->shape().rank());
  const bool repays = IsKnown(*right) || (sizes.batches == 1 && sizes.rows >= kRowsToRepayPacking);
  const int64_t group = on_bytes && machine.multiplies_bytes ? 4 : 2;
  if (!repays || sizes.depth < kMinGroupedDepth || rank >= kMaxRank ||
      InnerDims(*op).back() % group != 0) {
    return false;
  }
  for (Op* x : {&left, &right}) {
    if ((*x)->type() == kF32) *x = b.Convert(*x, kBF16);
  }
  op->SetOperands({on_bytes && group == 2 ? b.Convert(left, kS16) : left, right});
  return true;
}

absl::Status GroupDepth(Builder& b, Op op, const Machine& machine, GroupedWeights& weights) {
  Op left = op->operand(0), correction = nullptr;
  const ElementType narrow = left->type(), wide = narrow == kBF16 ? kF32 : kS32;
  GroupedWeight& weight = weights[Join(Dims{op->operand(1)->id()}, DepthDims(*op))];
  if (weight.groups == nullptr)
    weight.groups = SplitOff(b, op->operand(1), DepthDims(*op).back(), 4 / ByteWidth(narrow));
  if (IsByte(narrow) && (narrow == op->operand(1)->type()) == machine.mixes_signs) {
    const double offset = narrow == kS8 ? 128 : -128;
    Op other = b.Convert(left, narrow == kS8 ? kU8 : kS8);
    KILN_RETURN_IF_ERROR(b.status());
    left = b.Make(Opcode::kXor, {other, b.Full(other->shape(), offset)});
    if (weight.sums == nullptr) {
      KILN_ASSIGN_OR_RETURN(weight.sums, SumOverDepth(b, *op));
    }
    correction = Correction(b, *op, weight.sums, offset);
  }
  KILN_RETURN_IF_ERROR(b.status());
  Op result = Grouped(b, *op, left, weight.groups, wide);
  KILN_RETURN_IF_ERROR(b.status());
  result->set_name(op->name());
  result->set_source(op->source());
  if (result->dims() != op->dims()) result = b.Reshape(result, op->dims());
  if (correction != nullptr) result = b.Add(result, correction);
  op->ReplaceAllUsesWith(op->type() == wide ? result : b.Convert(result, op->type()));
  return b.status();
}

}  // namespace kiln::cpu
