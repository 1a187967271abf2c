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
// row may be in two groups, and a matrix that is not finite spoils the rows of all, so those rare
// cases are summed as they were written.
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
  const GroupedProduct product(is_member, x, matrices, AtLeastF32(dot.type()));
  Value is_rare = CountOf(Sum(Convert(is_member, kS32), {0}) > 1) > 0;
  if (IsFloat(dot.type())) is_rare = is_rare | (CountOf(~Apply(kIsFinite, {product.blocks})) > 0);
  return Convert(SumGroupByGroup(is_rare, product.result, is_member, x, matrices), dot.type()).op;
}

}  // namespace

Value RunningSum(Value x, int64_t dim) {
  if (x.op == nullptr) return x;
  Window window(x.rank());
  window[dim] = {.size = x.dims()[dim], .pad_low = x.dims()[dim] - 1};
  return Apply(kReduceWindow, {x, Zeros(*x.builder, Shape(x.type(), {}))}, WindowAttrs{window},
               {MakeCombiner(x.op->parent().module(), kAdd, x.type())});
}

GroupedProduct::GroupedProduct(Value is_member, Value x, Value matrices, ElementType type) {
  Builder& b = *x.builder;
  const int64_t groups = matrices.dims()[0], rows = x.dims()[0], depth = x.dims()[1];
  const int64_t height = std::min(CeilDiv(rows, groups * kBlocksPerGroup), kTallestGroupBlock);
  const int64_t count = rows / height + groups;

  const Value ones = Convert(is_member, kS32);
  const Value own_blocks = Max((Sum(ones, {1}) + (height - 1)) / height, 1);
  const Value ends = RunningSum(own_blocks, 0);
  const Value before = Broadcast((ends - own_blocks) * height, ones.dims(), {0});
  const Value slots = Sum(ones * (before + RunningSum(ones, 1)), {0}) - 1;
  const Shape index(kS32, {}), pairs(kS32, {groups, count});
  const Value sources =
      Apply(kScatter, {Zeros(b, Shape(kS32, {count * height})), slots, Iota(b, slots.shape(), 0)},
            ScatterAttrs{{}, {0}, {0}, 1},
            {Function(x, "second", {index, index}, [](const Values& both) { return both[1]; })});
  const Value owners =
      Sum(Convert(Broadcast(ends, pairs.dims(), {0}) <= Iota(b, pairs, 1), kS32), {0});

  blocks = x.With(b.Dot(Reshape(TakeRows(x, sources), {count, height, depth}).op,
                        TakeRows(matrices, owners).op, {{2}, {1}, {0}, {0}}, type));
  result = TakeRows(Reshape(blocks, {count * height, matrices.dims()[2]}), slots);
  result = Select(Broadcast(slots >= 0, result.dims(), {0}), result, Like(result, 0));
}

}  // namespace formula

absl::StatusOr<bool> UnmaskGroupedProducts(HloModule& module, const PassOptions& options) {
  return ApplyRules({{Opcode::kDot, formula::UnmaskGroups}}, ControlFlowComputations(module),
                    options);
}

}  // namespace kiln
