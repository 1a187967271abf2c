// Rules for the ops that take their indices as operands.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "passes/simplify/patches.h"
#include "passes/simplify/range.h"
#include "passes/simplify/rules.h"

namespace kiln {
namespace {

Ops OperandsFrom(const HloInstruction& op, int64_t first) {
  return {op.operands().begin() + first, op.operands().end()};
}

Op DynamicSliceAsSlice(Rewriter& b, HloInstruction& slice) {
  Op x = slice.operand(0);
  SliceAttrs attrs;
  for (int64_t d = 0; d < slice.shape().rank(); ++d) {
    const int64_t size = slice.dims()[d];
    const std::optional<int64_t> start = KnownStart(slice.operand(1 + d), x->dims()[d] - size);
    if (!start) return nullptr;
    attrs.starts.push_back(*start);
    attrs.limits.push_back(*start + size);
    attrs.strides.push_back(1);
  }
  return b.Slice(x, attrs);
}

// dynamic-slice(iota, start) => iota + clamp(start).
Op DynamicSliceOfIota(Rewriter& b, HloInstruction& slice) {
  Op iota = slice.operand(0);
  if (!iota->is(Opcode::kIota) || iota->shape().rank() != 1) return nullptr;
  Op start = slice.operand(1);
  const ElementType type = start->type();
  if (type != iota->type() || iota->dims()[0] > RangeOfType(type).high) return nullptr;
  Op last = b.Integer(type, iota->dims()[0] - slice.dims()[0]);
  Op first = b.Make(Opcode::kClamp, {b.Integer(type, 0), start, last});
  return b.Add(b.Iota(slice.shape(), 0), b.Repeat(first, slice.dims()));
}

// Reading back what an update has just written.
Op DynamicSliceOfUpdate(Rewriter&, HloInstruction& slice) {
  Op update = slice.operand(0);
  if (!update->is(Opcode::kDynamicUpdateSlice)) return nullptr;
  if (OperandsFrom(*update, 2) != OperandsFrom(slice, 1)) return nullptr;
  return update->operand(1)->shape() == slice.shape() ? update->operand(1) : nullptr;
}

Op UpdateOfEverything(Rewriter&, HloInstruction& update) {
  return update.operand(1)->shape() == update.shape() ? update.operand(1) : nullptr;
}

// Writing back what was read from the same place.
Op UpdateOfNothing(Rewriter&, HloInstruction& update) {
  Op x = update.operand(0), slice = update.operand(1);
  if (!slice->is(Opcode::kDynamicSlice) || slice->operand(0) != x) return nullptr;
  return OperandsFrom(update, 2) == OperandsFrom(*slice, 1) ? x : nullptr;
}

bool IsOneIndexVector(Op indices, const Dims& indexed_dims) {
  return indices->shape().element_count() == std::ssize(indexed_dims);
}

// A scalar start for each of `rank` dimensions, from one index vector.
Ops SplitIndexVector(Rewriter& b, Op indices, const Dims& indexed_dims, int64_t rank) {
  Op vector = b.Reshape(indices, {std::ssize(indexed_dims)});
  Ops starts(rank, b.Integer(indices->type(), 0));
  for (int64_t i = 0; i < std::ssize(indexed_dims); ++i) {
    starts[indexed_dims[i]] = b.Reshape(b.Slice(vector, {{i}, {i + 1}, {1}}), {});
  }
  return starts;
}

// Both ops clamp their starts.
Op GatherAsDynamicSlice(Rewriter& b, HloInstruction& gather) {
  const auto& attrs = gather.attrs<GatherAttrs>();
  Op x = gather.operand(0), indices = gather.operand(1);
  if (!IsOneIndexVector(indices, attrs.start_index_map)) return nullptr;
  if (Product(attrs.slice_sizes) != gather.shape().element_count()) return nullptr;
  const Ops starts = SplitIndexVector(b, indices, attrs.start_index_map, x->shape().rank());
  return b.Reshape(b.DynamicSlice(x, starts, attrs.slice_sizes), gather.dims());
}

// Whether integers that are known not to wrap rise by one along `dim`.
bool RisesByOne(Op x, int64_t dim, bool may_add = true) {
  if (const auto* constant = x->attrs_if<ConstantAttrs>()) {
    const int64_t stride = Strides(x->dims())[dim], size = x->dims()[dim];
    for (int64_t i = stride; i < x->shape().element_count(); ++i) {
      if (i / stride % size > 0 &&
          constant->literal.GetInteger(i) != constant->literal.GetInteger(i - stride) + 1)
        return false;
    }
    return true;
  }
  if (x->is(Opcode::kIota)) return x->attrs<IndexAttrs>().index == dim;
  if (x->is(Opcode::kBroadcast)) {
    const auto from = std::ranges::find(DimsOf(*x), dim);
    return from != DimsOf(*x).end() && x->operand(0)->dims()[from - DimsOf(*x).begin()] > 1 &&
           RisesByOne(x->operand(0), from - DimsOf(*x).begin(), false);
  }
  const auto rises_in = [&](int side) {
    Op other = x->operand(1 - side);
    return other->is(Opcode::kBroadcast) && !Contains(DimsOf(*other), dim) &&
           RisesByOne(x->operand(side), dim, false);
  };
  return may_add && x->is(Opcode::kAdd) && (rises_in(0) || rises_in(1));
}

// x[starts[:, None] + arange(n)], which cuts a signal into frames, takes slices of n elements.
Op GatherRunsAsSlices(Rewriter& b, HloInstruction& gather) {
  GatherAttrs attrs = gather.attrs<GatherAttrs>();
  Op x = gather.operand(0), indices = gather.operand(1);
  const int64_t last = attrs.index_vector_dim - 1;
  if (attrs.start_index_map.size() != 1 || attrs.collapsed_slice_dims != attrs.start_index_map ||
      !attrs.operand_batching_dims.empty() || last < 0 || last + 2 < indices->shape().rank()) {
    return nullptr;
  }
  const int64_t dim = attrs.start_index_map[0];
  const Dims dims = Pick(indices->dims(), Sequence(0, last + 1));
  if (indices->is(Opcode::kReshape) && indices->operand(0)->dims() == dims)
    indices = indices->operand(0);
  if (dims[last] == 1 || !RisesByOne(indices, last)) return nullptr;
  const std::optional<IntegerRange> range = RangeOf(indices);
  // Indices that may have wrapped have the range of their whole type.
  const int64_t highest = std::min(x->dims()[dim], RangeOfType(indices->type()).high) - 1;
  if (!range || !IntegerRange{0, highest}.Contains(*range)) return nullptr;
  attrs.offset_dims.insert(attrs.offset_dims.begin() + dim,
                           Complement(gather.shape().rank(), attrs.offset_dims).back());
  if (!std::ranges::is_sorted(attrs.offset_dims)) return nullptr;

  SliceAttrs firsts = WholeSlice(indices->dims());
  firsts.limits[last] = 1;
  attrs.collapsed_slice_dims.clear();
  attrs.slice_sizes[dim] = dims[last];
  attrs.index_vector_dim = last;
  return b.Gather(x, b.Reshape(b.Slice(indices, firsts), Pick(dims, Sequence(0, last))), attrs);
}

// Whether a window of `sizes` at `starts` lies inside `dims`.
Op IsInside(Rewriter& b, const Ops& starts, const Dims& sizes, const Dims& dims) {
  Op inside = b.Integer(ElementType::kPred, 1);
  for (size_t d = 0; d < dims.size(); ++d) {
    // A u64 start that is too large for s64 turns negative, and is outside either way.
    Op start = b.Convert(starts[d], ElementType::kS64);
    Op from_first = b.Compare(start, b.Integer(ElementType::kS64, 0), {Comparison::kGe});
    Op to_last =
        b.Compare(start, b.Integer(ElementType::kS64, dims[d] - sizes[d]), {Comparison::kLe});
    inside = b.Make(Opcode::kAnd, {inside, b.Make(Opcode::kAnd, {from_first, to_last})});
  }
  return inside;
}

// A scatter drops a window that is out of bounds, where dynamic-update-slice would move it. Such a
// window therefore gets its old values back.
Op ScatterAsDynamicUpdateSlice(Rewriter& b, HloInstruction& scatter) {
  if (scatter.operand_count() != 3) return nullptr;
  const auto& attrs = scatter.attrs<ScatterAttrs>();
  Op x = scatter.operand(0), indices = scatter.operand(1), update = scatter.operand(2);
  if (!IsOneIndexVector(indices, attrs.scatter_dims_to_operand_dims)) return nullptr;
  const HloComputation& combiner = *scatter.callee();
  if (!CanApplyToArrays(combiner)) return nullptr;

  const int64_t rank = x->shape().rank();
  const Dims window =
      Complement(rank, Join(attrs.inserted_window_dims, attrs.operand_batching_dims));
  Dims sizes(rank, 1);
  for (size_t i = 0; i < window.size(); ++i)
    sizes[window[i]] = update->dims()[attrs.update_window_dims[i]];
  const Ops starts = SplitIndexVector(b, indices, attrs.scatter_dims_to_operand_dims, rank);
  Op old = b.DynamicSlice(x, starts, sizes);
  if (!old) return nullptr;
  Op combined = ApplyToArrays(b, combiner, {old, b.Reshape(update, sizes)})[0];
  Op inside = b.Repeat(IsInside(b, starts, sizes, x->dims()), sizes);
  return b.DynamicUpdateSlice(x, b.Select(inside, combined, old), starts);
}

}  // namespace

Rules IndexingRules() {
  const Rules own = {
      {Opcode::kDynamicSlice, DynamicSliceOfUpdate},
      {Opcode::kDynamicSlice, DynamicSliceAsSlice},
      {Opcode::kDynamicSlice, DynamicSliceOfIota},
      {Opcode::kDynamicUpdateSlice, UpdateOfEverything},
      {Opcode::kDynamicUpdateSlice, UpdateOfNothing},
      {Opcode::kGather, GatherAsDynamicSlice},
      {Opcode::kGather, GatherRunsAsSlices},
      {Opcode::kScatter, ScatterAsDynamicUpdateSlice},
  };
  return Join(own, PatchRules());
}

}  // namespace kiln
