// Rules for the ops that rearrange or repeat a whole array.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "kiln/builder.h"
#include "passes/simplify/rules.h"

namespace kiln {
namespace {

// The numbers of the dimensions whose size is not 1.
Dims LongDims(const Dims& dims) {
  Dims found;
  for (int64_t i = 0; i < std::ssize(dims); ++i) {
    if (dims[i] != 1) found.push_back(i);
  }
  return found;
}

// The dimension of `to` that a reshape makes of dimension `dim` of `from`, if it keeps it whole.
std::optional<int64_t> DimAfterReshape(const Dims& from, int64_t dim, const Dims& to) {
  const int64_t stride = Strides(from)[dim];
  const Dims strides = Strides(to);
  for (int64_t i = 0; i < std::ssize(to); ++i) {
    if (to[i] == from[dim] && strides[i] == stride) return i;
  }
  return std::nullopt;
}

Op DropIfSameShape(Rewriter&, HloInstruction& op) {
  return op.operand(0)->shape() == op.shape() ? op.operand(0) : nullptr;
}

// Any selection from a broadcast scalar is a broadcast of that scalar.
Op SelectFromRepeatedElement(Rewriter& b, HloInstruction& op) {
  Op element = op.operand(0)->is(Opcode::kBroadcast) ? RepeatedElement(op.operand(0)) : nullptr;
  return element ? b.Repeat(element, op.dims()) : nullptr;
}

Op MergeReshapes(Rewriter& b, HloInstruction& reshape) {
  Op inner = reshape.operand(0);
  return inner->is(Opcode::kReshape) ? b.Reshape(inner->operand(0), reshape.dims()) : nullptr;
}

// reshape(broadcast(x)) => broadcast(x), if the reshape keeps the dimensions of x whole.
Op ReshapeOfBroadcast(Rewriter& b, HloInstruction& reshape) {
  Op broadcast = reshape.operand(0);
  if (!broadcast->is(Opcode::kBroadcast)) return nullptr;
  Op x = broadcast->operand(0);
  const Dims long_dims = LongDims(x->dims());
  Dims mapping;
  for (int64_t dim : Pick(DimsOf(*broadcast), long_dims)) {
    const std::optional<int64_t> kept = DimAfterReshape(broadcast->dims(), dim, reshape.dims());
    if (!kept) return nullptr;
    mapping.push_back(*kept);
  }
  return b.Broadcast(b.Reshape(x, Pick(x->dims(), long_dims)), reshape.dims(), mapping);
}

// A bitcast takes in the bitcast or reshape before it, and is a reshape if it keeps the type.
Op MergeBitcasts(Rewriter& b, HloInstruction& bitcast) {
  Op x = bitcast.operand(0);
  if (x->type() == bitcast.type() && !IsComplex(x->type())) return b.Reshape(x, bitcast.dims());
  if (!x->is(Opcode::kBitcast) && !x->is(Opcode::kReshape)) return nullptr;
  return b.Make(Opcode::kBitcast, bitcast.shape(), {x->operand(0)});
}

// A transpose that moves only dimensions of size 1 is a reshape.
Op TransposeAsReshape(Rewriter& b, HloInstruction& transpose) {
  const Dims sources = Pick(DimsOf(transpose), LongDims(transpose.dims()));
  if (!std::is_sorted(sources.begin(), sources.end())) return nullptr;
  return b.Reshape(transpose.operand(0), transpose.dims());
}

Op MergeTransposes(Rewriter& b, HloInstruction& transpose) {
  Op inner = transpose.operand(0);
  if (!inner->is(Opcode::kTranspose)) return nullptr;
  return b.Transpose(inner->operand(0), Pick(DimsOf(*inner), DimsOf(transpose)));
}

Op TransposeOfBroadcast(Rewriter& b, HloInstruction& transpose) {
  Op broadcast = transpose.operand(0);
  if (!broadcast->is(Opcode::kBroadcast)) return nullptr;
  return b.Broadcast(broadcast->operand(0), transpose.dims(),
                     Pick(InversePermutation(DimsOf(transpose)), DimsOf(*broadcast)));
}

// A broadcast that repeats nothing is a transpose and a reshape.
Op BroadcastAsReshape(Rewriter& b, HloInstruction& broadcast) {
  Op x = broadcast.operand(0);
  if (x->shape().element_count() != broadcast.shape().element_count()) return nullptr;
  const Dims& mapping = DimsOf(broadcast);
  Dims order = Sequence(0, x->shape().rank());
  std::sort(order.begin(), order.end(),
            [&](int64_t i, int64_t j) { return mapping[i] < mapping[j]; });
  return b.Reshape(IsIdentity(order) ? x : b.Transpose(x, order), broadcast.dims());
}

Op MergeBroadcasts(Rewriter& b, HloInstruction& broadcast) {
  Op inner = broadcast.operand(0);
  if (!inner->is(Opcode::kBroadcast)) return nullptr;
  return b.Broadcast(inner->operand(0), broadcast.dims(), Pick(DimsOf(broadcast), DimsOf(*inner)));
}

// broadcast(reshape(x)) => broadcast(x), if the reshape only adds and drops dimensions of size 1
// and the result has one, in the right place, for each that x has.
Op BroadcastOfReshape(Rewriter& b, HloInstruction& broadcast) {
  Op reshape = broadcast.operand(0);
  if (!reshape->is(Opcode::kReshape)) return nullptr;
  Op x = reshape->operand(0);
  if (!EqualButForOnes(x->dims(), reshape->dims())) return nullptr;
  const Dims long_targets = Pick(DimsOf(broadcast), LongDims(reshape->dims()));
  auto next_long = long_targets.begin();
  Dims mapping;
  for (int64_t size : x->dims()) {
    int64_t target = mapping.empty() ? 0 : mapping.back() + 1;
    if (size != 1) target = *next_long++;
    while (size == 1 && target < broadcast.shape().rank() && broadcast.dims()[target] != 1)
      ++target;
    if (target == broadcast.shape().rank() || (!mapping.empty() && target <= mapping.back())) {
      return nullptr;
    }
    mapping.push_back(target);
  }
  return b.Broadcast(x, broadcast.dims(), mapping);
}

// An iota of higher rank is the broadcast of a plain one, to which the rules above apply.
Op IotaAsBroadcast(Rewriter& b, HloInstruction& iota) {
  const int64_t dim = iota.attrs<IndexAttrs>().index;
  const int64_t size = iota.shape().dim(dim);
  if (size == 1) return b.Full(iota.shape(), 0);
  if (iota.shape().rank() == 1) return nullptr;
  return b.Broadcast(b.Iota(Shape(iota.type(), {size}), 0), iota.dims(), {dim});
}

// Reversing a dimension twice, or one of size 1, does nothing.
Op MergeReverses(Rewriter& b, HloInstruction& reverse) {
  Op x = reverse.operand(0);
  Dims before;
  if (x->is(Opcode::kReverse)) {
    before = DimsOf(*x);
    x = x->operand(0);
  }
  Dims dims = LongDims(reverse.dims());
  std::erase_if(dims,
                [&](int64_t d) { return Contains(before, d) == Contains(DimsOf(reverse), d); });
  if (dims.empty()) return x;
  return x == reverse.operand(0) && dims == DimsOf(reverse) ? nullptr : b.Reverse(x, dims);
}

}  // namespace

Rules ReshapeRules() {
  return {
      {Opcode::kReshape, DropIfSameShape},
      {Opcode::kReshape, MergeReshapes},
      {Opcode::kReshape, ReshapeOfBroadcast},
      {Opcode::kBitcast, DropIfSameShape},
      {Opcode::kBitcast, MergeBitcasts},
      {Opcode::kTranspose, MergeTransposes},
      {Opcode::kTranspose, TransposeOfBroadcast},
      {Opcode::kTranspose, TransposeAsReshape},
      {Opcode::kBroadcast, MergeBroadcasts},
      {Opcode::kBroadcast, BroadcastAsReshape},
      {Opcode::kBroadcast, BroadcastOfReshape},
      {Opcode::kIota, IotaAsBroadcast},
      {Opcode::kReverse, SelectFromRepeatedElement},
      {Opcode::kReverse, MergeReverses},
      {Opcode::kSlice, DropIfSameShape},
      {Opcode::kDynamicSlice, DropIfSameShape},
      {Opcode::kDynamicSlice, SelectFromRepeatedElement},
      {Opcode::kGather, SelectFromRepeatedElement},
  };
}

}  // namespace kiln
