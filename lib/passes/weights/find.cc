#include "passes/weights/find.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/call_graph.h"
#include "analysis/contraction.h"
#include "analysis/index_map.h"
#include "analysis/sources.h"
#include "analysis/thresholds.h"
#include "ir/dims.h"
#include "kiln/formula.h"
#include "passes/masks.h"
#include "passes/match.h"
#include "passes/weights/known.h"

namespace kiln {
namespace {

using enum Opcode;

// The float constant that `value` is a view of, or null.
const HloInstruction* ConstantUnder(Op value) {
  const std::optional<KnownValue> known = KnownValue::Of(value);
  if (!IsFloat(value->type()) || !known || std::ssize(known->ops()) > kMostWeightOps / 2 ||
      value->shape().element_count() < kFewestNarrowedWeights)
    return nullptr;
  const HloInstruction& source = SourceOf(*value);
  const bool is_wide = IsFloat(source.type()) && BitWidth(source.type()) >= 16;
  return source.is(kConstant) && is_wide ? &source : nullptr;
}

std::optional<Weight> WeightOf(Op user, int64_t side) {
  const Op value = SkipConverts(user->operand(side));
  const HloInstruction* constant = ConstantUnder(value);
  if (constant == nullptr) return std::nullopt;
  Weight weight = {value, constant};
  const int64_t rank = value->shape().rank();
  Dims depth;
  if (!IsContraction(*user)) {
    depth = {1};
  } else if (const auto* dot = user->attrs_if<DotAttrs>()) {
    depth = side == 0 ? dot->lhs_contracting : dot->rhs_contracting;
  } else {
    depth = DepthDims(*user);
  }
  weight.order = Join(Complement(rank, depth), depth);
  weight.depth = Product(Pick(value->dims(), depth));
  weight.last_depth = depth.empty() ? 1 : value->dims()[depth.back()];
  return weight;
}

// A dot whose weight is repeated along its batches, as PyTorch writes a layer on a transposed
// input, becomes one with more rows.
void TakeWeightOnce(Op dot, int64_t side) {
  const Op repeated = dot->operand(side), other = dot->operand(1 - side);
  if (!repeated->is(kBroadcast) || ConstantUnder(repeated->operand(0)) == nullptr) return;
  const Op weight = repeated->operand(0);
  const DotAttrs& old = dot->attrs<DotAttrs>();
  const Dims& places = DimsOf(*repeated);
  const auto [batch, other_batch] =
      side == 0 ? std::tie(old.lhs_batch, old.rhs_batch) : std::tie(old.rhs_batch, old.lhs_batch);
  const auto [depth, other_depth] = side == 0 ? std::tie(old.lhs_contracting, old.rhs_contracting)
                                              : std::tie(old.rhs_contracting, old.lhs_contracting);
  if (Complement(repeated->shape().rank(), batch) != places ||
      Pick(repeated->dims(), places) != weight->dims())
    return;

  DotAttrs attrs = {.lhs_contracting = other_depth};
  for (int64_t dim : depth)
    attrs.rhs_contracting.push_back(std::ranges::find(places, dim) - places.begin());
  Builder b(dot->parent());
  const Op product = b.Dot(other, weight, attrs, dot->type());
  product->set_source(dot->source());
  // Where the product has each of the dot's dimensions.
  const Dims kept = Complement(other->shape().rank(), other_depth);
  Dims batches;
  for (int64_t dim : other_batch) batches.push_back(std::ranges::find(kept, dim) - kept.begin());
  const Dims rows = Complement(std::ssize(kept), batches),
             columns = Sequence(std::ssize(kept), dot->shape().rank());
  const Dims order = side == 0 ? Join(batches, columns, rows) : Join(batches, rows, columns);
  Replace(*dot, formula::Transpose({&b, product}, order).op);
}

// Of whole rows, in a table that has more of them than a stack has layers.
bool IsLookup(const HloInstruction& op) {
  if (!op.is(kGather) && !op.is(kDynamicSlice)) return false;
  const Dims& table = op.operand(0)->dims();
  const Dims& taken = op.is(kGather) ? op.attrs<GatherAttrs>().slice_sizes : op.dims();
  return table.size() == 2 && table[0] >= kFewestTableRows && taken[0] < table[0] &&
         taken[1] == table[1];
}

// Whether a small share of error in an operand stays a small share, as it does not in an angle.
bool IsArithmetic(const HloInstruction& op) {
  const Opcode plain[] = {kAdd,     kSubtract, kMultiply, kDivide, kMultiplyAdd,
                          kConvert, kSelect,   kReduce,   kTuple};
  return MovesData(op.opcode()) || std::ranges::count(plain, op.opcode()) > 0;
}

// The ops that lead to a layer through ops that `passes`.
std::set<Op> Before(const std::set<Op>& layers, const Ops& order,
                    bool (*passes)(const HloInstruction&)) {
  std::set<Op> before;
  for (auto op = order.rbegin(); op != order.rend(); ++op) {
    if (layers.contains(*op) || (before.contains(*op) && passes(**op)))
      before.insert((*op)->operands().begin(), (*op)->operands().end());
  }
  return before;
}

}  // namespace

std::vector<Weight> FindWeights(HloComputation& computation) {
  for (int64_t side : {1, 0}) {
    for (Op op : computation.PostOrder()) {
      if (op->is(kDot)) TakeWeightOnce(op, side);
    }
  }
  const Ops order = computation.PostOrder();
  std::vector<Weight> weights;
  std::map<Op, size_t> places;
  const auto add = [&](Op user, int64_t side) -> Weight* {
    const std::optional<Weight> weight = WeightOf(user, side);
    if (!weight) return nullptr;
    const auto [place, is_new] = places.emplace(weight->value, weights.size());
    if (is_new) weights.push_back(*weight);
    weights[place->second].uses.push_back({user, side});
    return &weights[place->second];
  };
  // A loop or a branch may hold layers.
  std::set<Op> layers, after;
  for (Op op : order) {
    const auto follows = [&](Op x) { return layers.contains(x) || after.contains(x); };
    if (std::ranges::any_of(op->operands(), follows)) after.insert(op);
    if (IsControlFlow(*op) || (IsContraction(*op) && (add(op, 1) || (op->is(kDot) && add(op, 0)))))
      layers.insert(op);
  }
  const std::set<Op> before = Before(layers, order, [](const HloInstruction&) { return true; });
  for (Weight& weight : weights) {
    const auto is_outer = [&](auto use) {
      return !after.contains(use.user) || !before.contains(use.user);
    };
    weight.is_sensitive =
        KnownValue::Of(weight.value)->layers() == 1 && std::ranges::any_of(weight.uses, is_outer);
  }
  const std::set<Op> inputs = Before(layers, order, IsArithmetic);
  for (Op op : order) {
    if (!IsLookup(*op) || !(inputs.contains(op) || places.contains(SkipConverts(op->operand(0)))))
      continue;
    if (Weight* table = add(op, 0)) table->is_sensitive = true;
  }
  return weights;
}

}  // namespace kiln
