// Each group's rows are gathered into blocks of equal height, and one batched dot multiplies each
// block by its group's matrix.
#include "passes/grouped_product.h"

#include <algorithm>

#include "analysis/call_graph.h"
#include "analysis/thresholds.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace kiln {
namespace formula {
namespace {

constexpr ElementType kS32 = ElementType::kS32;
using enum Opcode;

Value CountOf(Value holds) { return Sum(Convert(holds, kS32), Sequence(0, holds.rank())); }

// The sum over all groups of the masked products, which takes no step unless `is_needed`.
Value SumGroupByGroup(Value is_needed, Value otherwise, Value is_member, Value x, Value matrices) {
  Builder& b = *x.builder;
  const Value first = Zeros(b, Shape(kS32, {}));
  const Value count = Select(is_needed, first + is_member.dims()[0], first);
  const Value start = Tuple(b, {first, count, otherwise, is_member, x, matrices});
  HloComputation* more = Function(x, "more", {start.shape()}, [](const Values& state) {
    return Element(state[0], 0) < Element(state[0], 1);
  });
  HloComputation* step = Function(x, "group", {start.shape()}, [](const Values& parameters) {
    Values state = Results(parameters[0]);
    const auto own = [&](Value all) { return SliceAt(DynamicSlice(all, 0, state[0], 1), 0, 0); };
    const Value sum = state[2], rows = state[4];
    const Value kept = Select(Broadcast(own(state[3]), rows.dims(), {0}), rows, Like(rows, 0));
    state[2] = Select(state[0] > 0, sum, Like(sum, 0)) +
               sum.With(sum.builder->Dot(kept.op, own(state[5]).op, {{1}, {0}}, sum.type()));
    state[0] = state[0] + 1;
    return Tuple(*sum.builder, state);
  });
  return Element(x.With(b.While(start.op, more, step)), 2);
}

// JAX writes a ragged dot as dot(select(is_member, x, 0), matrices), over groups and depth. There a
// group may have gaps, a row may be in two, and a matrix that is not finite spoils the rows of all,
// so those rare cases are summed as they were written.
Op UnmaskGroups(Rewriter& b, HloInstruction& dot) {
  const auto& attrs = dot.attrs<DotAttrs>();
  Op masked = dot.operand(0);
  if (!masked->is(kSelect) || masked->shape().rank() != 3 || dot.shape().rank() != 2 ||
      attrs.lhs_contracting.size() != 2 || !attrs.lhs_batch.empty() ||
      !masked->operand(0)->is(kBroadcast) || !masked->operand(1)->is(kBroadcast) ||
      !IsSplat(masked->operand(2), 0)) {
    return nullptr;
  }
  const Dims &in_mask = DimsOf(*masked->operand(0)), &in_x = DimsOf(*masked->operand(1));
  const int64_t g = Contains(in_x, attrs.lhs_contracting[0]) ? 1 : 0;
  const int64_t group = attrs.lhs_contracting[g], depth = attrs.lhs_contracting[1 - g];
  const int64_t row = Complement(3, attrs.lhs_contracting)[0];
  if (!std::ranges::is_permutation(in_mask, Dims{group, row}) ||
      !std::ranges::is_permutation(in_x, Dims{row, depth}) ||
      masked->dims()[group] < kFewestGroups || IndexType(masked->shape().element_count()) != kS32) {
    return nullptr;
  }
  const auto oriented = [&](Op broadcast, int64_t first) {
    return Transpose({&b, broadcast->operand(0)},
                     DimsOf(*broadcast)[0] == first ? Dims{0, 1} : Dims{1, 0});
  };
  const Value is_member = oriented(masked->operand(0), group),
              x = oriented(masked->operand(1), row);
  const Value matrices =
      Transpose({&b, dot.operand(1)}, {attrs.rhs_contracting[g], attrs.rhs_contracting[1 - g],
                                       Complement(3, attrs.rhs_contracting)[0]});
  const auto rows = static_cast<double>(x.dims()[0]);
  const Value ones = Convert(is_member, kS32), row_of = Iota(b, ones.shape(), 1);
  const Value begins = Apply(
      kReduce, {Select(is_member, row_of, Like(row_of, rows)), Full(b, Shape(kS32, {}), rows)},
      DimsAttrs{{1}}, {MakeCombiner(dot.parent().module(), kMinimum, kS32)});
  const Value ends = begins + Sum(ones, {1});
  const GroupedProduct product(begins, ends, x, matrices, AtLeastF32(dot.type()));
  const Value is_past_end = is_member & (row_of >= Broadcast(ends, row_of.dims(), {0}));
  Value is_rare = CountOf(Sum(ones + Convert(is_past_end, kS32), {0}) > 1) > 0;
  if (IsFloat(dot.type())) is_rare = is_rare | (CountOf(~Apply(kIsFinite, {product.blocks})) > 0);
  return Convert(SumGroupByGroup(is_rare, product.result, is_member, x, matrices), dot.type()).op;
}

}  // namespace

Value RunningSum(Value x) {
  if (x.op == nullptr) return x;
  const Window window = {{.size = x.dims()[0], .pad_low = x.dims()[0] - 1}};
  return Apply(kReduceWindow, {x, Zeros(*x.builder, Shape(x.type(), {}))}, WindowAttrs{window},
               {MakeCombiner(x.op->parent().module(), kAdd, x.type())});
}

GroupedProduct::GroupedProduct(Value begins, Value ends, Value x, Value matrices,
                               ElementType type) {
  Builder& b = *x.builder;
  const int64_t groups = matrices.dims()[0], rows = x.dims()[0], depth = x.dims()[1];
  const int64_t height = std::min(CeilDiv(rows, groups * kBlocksPerGroup), kTallestGroupBlock);
  const int64_t count = rows / height + groups;

  const Value own_blocks = Max((ends - begins + (height - 1)) / height, 1);
  const Value block_ends = RunningSum(own_blocks);
  // From a group's rows to their places among the blocks.
  const Value shifts = (block_ends - own_blocks) * height - begins;
  const auto across = [&](Value each, int64_t size) {
    return Broadcast(each, {groups, size}, {0});
  };

  const Value block = Iota(b, Shape(kS32, {groups, count}), 1);
  const Value owners = Sum(Convert(across(block_ends, count) <= block, kS32), {0});
  const Shape places(kS32, {count, height});
  const Value sources = Iota(b, places, 0) * height + Iota(b, places, 1) -
                        Broadcast(TakeRows(shifts, owners), places.dims(), {0});
  blocks = x.With(
      b.Dot(Reshape(TakeRows(x, Reshape(sources, {count * height})), {count, height, depth}).op,
            TakeRows(matrices, owners).op, {{2}, {1}, {0}, {0}}, type));

  const Value row = Iota(b, Shape(kS32, {groups, rows}), 1);
  const Value is_member = (row >= across(begins, rows)) & (row < across(ends, rows));
  const Value slots = Sum(Select(is_member, row + across(shifts + 1, rows), Like(row, 0)), {0}) - 1;
  result = TakeRows(Reshape(blocks, {count * height, matrices.dims()[2]}), slots);
  result = Select(Broadcast(slots >= 0, result.dims(), {0}), result, Like(result, 0));
}

}  // namespace formula

absl::StatusOr<bool> UnmaskGroupedProducts(HloModule& module, const PassOptions& options) {
  return ApplyRules({{Opcode::kDot, formula::UnmaskGroups}}, ControlFlowComputations(module),
                    options);
}

}  // namespace kiln
