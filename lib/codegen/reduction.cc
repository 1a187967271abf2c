#include "codegen/reduction.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

#include "analysis/contraction.h"
#include "analysis/thresholds.h"
#include "codegen/math/elements.h"
#include "codegen/math/elementwise.h"
#include "ir/combiner.h"
#include "ir/dims.h"

namespace kiln::codegen {
namespace {

Values SplatAll(Values values, int lanes) {
  for (Value& value : values) value = Splat(value, lanes);
  return values;
}

Values LaneRanges(Values values, int first, int count) {
  for (Value& value : values) value = LaneRange(value, first, count);
  return values;
}

// Lanes `first`, `first` + 2 and so on.
Values EveryOtherLane(Values values, int first, int count) {
  Dims picks = Sequence(0, count);
  for (int64_t& pick : picks) pick = first + 2 * pick;
  for (Value& value : values) value = Shuffle(value, value, picks);
  return values;
}

Values Concatenated(Values front, const Values& back) {
  for (size_t i = 0; i < front.size(); ++i) front[i] = Concatenate({front[i], back[i]});
  return front;
}

// With lanes along the terms, a reducer that commutes keeps each lane apart until the end. For any
// other, the lanes hold consecutive runs of terms, and only neighbours are ever combined.
class Reduction {
 public:
  Reduction(Generator& generator, const HloInstruction& op, const Index& index)
      : generator_(generator),
        loops_(generator.loops()),
        op_(op),
        index_(index),
        plan_(PlanInnerLoops(op, index, loops_.native_lanes())),
        ends_(generator.InnerEnds(op, index)),
        unrolled_steps_(generator.UnrolledSteps(op, index)),
        keeps_order_(plan_.lanes > 1 && !IsContraction(op) && !Commutes(*op.callee())) {}

  Values Emit() {
    const Values initial = Initial();
    if (plan_.lanes == 1) return Nest({}, SplatAll(initial, Lanes(index_)));

    const std::optional<Literal> identity =
        IsContraction(op_) ? std::nullopt : IdentityOf(*op_.callee());
    const Values start = identity ? Values{ElementOf(loops_.code(), *identity, 0)} : initial;
    Values sums = loops_.WithAllLanes([&] { return Nest({}, SplatAll(start, plan_.lanes)); });
    while (keeps_order_ && sums[0].lanes() > 1) sums = JoinNeighbours(sums, sums[0].lanes() / 2);
    while (sums[0].lanes() > 1) {
      const int lanes = sums[0].lanes();
      const int kept = static_cast<int>(std::bit_floor(static_cast<unsigned>(lanes - 1)));
      sums = OnFirstLanes(LaneRanges(sums, 0, kept), lanes - kept, [&](const Values& first) {
        return Combine(first, LaneRanges(sums, kept, lanes - kept));
      });
    }
    return identity ? Combine(initial, sums) : sums;
  }

 private:
  Values Initial() { return InitialValues(generator_, op_); }
  Values Combine(const Values& a, const Values& b) const { return CombineSums(op_, a, b); }

  // Updates the first `count` lanes and keeps the rest.
  static Values OnFirstLanes(const Values& sums, int count,
                             const std::function<Values(const Values&)>& update) {
    const int rest = sums[0].lanes() - count;
    if (rest == 0) return update(sums);
    return Concatenated(update(LaneRanges(sums, 0, count)), LaneRanges(sums, count, rest));
  }

  // Combines the first lanes in pairs, and keeps the rest behind them.
  Values JoinNeighbours(const Values& runs, int pairs) const {
    return OnFirstLanes(runs, 2 * pairs, [&](const Values& first) {
      return Combine(EveryOtherLane(first, 0, pairs), EveryOtherLane(first, 1, pairs));
    });
  }

  std::vector<ReadCase> CasesOf(const Index& inner) {
    return generator_.Cases(op_, index_, Reshape(inner, plan_.sizes, InnerDims(op_)));
  }

  Values Step(const Index& inner, const Values& sums) {
    const auto cases = CasesOf(inner);
    if (cases.empty()) return sums;
    const auto accumulate = [&]() -> Values {
      const Values terms = generator_.Read(op_, cases[0]);
      if (!keeps_order_) return AddTerms(op_, sums, terms);
      return JoinNeighbours(Concatenated(sums, SplatAll(terms, Lanes(inner))), Lanes(inner));
    };
    return loops_.Where(cases[0].conditions, accumulate, sums);
  }

  // How many consecutive runs of the last loop are folded side by side. Each step waits for the one
  // before it, and an op of few results has nothing else to do meanwhile.
  int64_t RunCount() const {
    if (plan_.lanes > 1 || op_.is(Opcode::kReduceWindow) || loops_.native_lanes() == 1) return 1;
    int64_t registers = 0;
    for (const Shape& leaf : op_.shape().Leaves()) {
      registers += CeilDiv(leaf.element_count() * std::max(ByteWidth(leaf.type()), 4),
                           4 * loops_.native_lanes());
    }
    return std::min({kBusyAccumulators / std::max<int64_t>(registers, 2),
                     plan_.sizes.back() / kShortestFoldedRun, unrolled_steps_});
  }

  // The last loop. The first run goes on from `sums`, and the others start from their first term.
  Values FoldRuns(const Index& outer, const Values& sums, int64_t count) {
    const int64_t size = plan_.sizes.back(), length = size / count, arrays = std::ssize(sums);
    const auto at = [&](const Affine& i) { return Join(outer, Index{i}); };
    const auto start = [&](const Index& inner) {
      const Values first = IsContraction(op_) ? Step(inner, SplatAll(Initial(), Lanes(index_)))
                                              : generator_.Read(op_, CasesOf(inner)[0]);
      return SplatAll(first, Lanes(index_));
    };
    const auto run_of = [&](const Values& runs, int64_t run) {
      return Values(runs.begin() + run * arrays, runs.begin() + (run + 1) * arrays);
    };
    Values runs = Step(at(0), sums);
    for (int64_t run = 1; run < count; ++run) runs = Join(runs, start(at(run * length)));
    runs = loops_.For(1, length, runs, [&](const Affine& i, const Values& before) {
      Values after;
      for (int64_t run = 0; run < count; ++run)
        after = Join(after, Step(at(i + run * length), run_of(before, run)));
      return after;
    });
    Values total = run_of(runs, 0);
    for (int64_t run = 1; run < count; ++run) total = Combine(total, run_of(runs, run));
    for (int64_t i = count * length; i < size; ++i) total = Step(at(i), total);
    return total;
  }

  // The loops inside those whose positions are `outer`.
  Values Nest(const Index& outer, Values sums) {
    const size_t level = outer.size();
    if (level == plan_.sizes.size()) return Step(outer, sums);
    const bool is_last = level + 1 == plan_.sizes.size();
    if (is_last && !ends_.contains(level) && RunCount() > 1)
      return FoldRuns(outer, sums, RunCount());
    const int lanes = is_last ? plan_.lanes : 1;
    const auto step = [&](const Affine& first, int count, const Values& values) {
      return Nest(Join(outer, Index{first + loops_.context().Lane(count)}), values);
    };

    const int64_t steps = plan_.sizes[level] / lanes;
    const int64_t elements = Product(Dims(plan_.sizes.begin() + level, plan_.sizes.end()));
    if (CeilDiv(elements, plan_.lanes) <= unrolled_steps_) {
      for (int64_t i = 0; i < steps; ++i) sums = step(i * lanes, lanes, sums);
    } else if (ends_.contains(level)) {
      // Whole steps need not look at the masks, and one more may be left that must.
      const Affine end = ends_.at(level) * (plan_.sizes[level] / InnerDims(op_)[level]);
      const Affine whole = loops_.Clamp(end, steps * lanes) / lanes;
      sums = loops_.For(0, whole, sums, [&](const Affine& i, const Values& values) {
        return loops_.Assuming({end - (i + 1) * lanes},
                               [&] { return step(i * lanes, lanes, values); });
      });
      const auto last = [&] {
        return step(loops_.Name(loops_.Emit(whole), 0, steps - 1) * lanes, lanes, sums);
      };
      if (lanes > 1)
        sums = loops_.Where({end - 1 - whole * lanes, Affine(steps - 1) - whole}, last, sums);
    } else {
      sums = loops_.For(0, steps, sums, [&](const Affine& i, const Values& values) {
        return step(i * lanes, lanes, values);
      });
    }
    const int rest = static_cast<int>(plan_.sizes[level] % lanes);
    if (rest == 0) return sums;
    if (keeps_order_) return step(steps * lanes, rest, sums);
    return OnFirstLanes(sums, rest,
                        [&](const Values& first) { return step(steps * lanes, rest, first); });
  }

  Generator& generator_;
  Loops& loops_;
  const HloInstruction& op_;
  const Index& index_;
  InnerLoops plan_;
  std::map<int64_t, Affine> ends_;
  int64_t unrolled_steps_;
  bool keeps_order_;
};

// How many of the last dimensions in the list follow each other.
int64_t TrailingRun(const Dims& dims) {
  int64_t count = 1;
  while (count < std::ssize(dims) && dims.rbegin()[count] == dims.back() - count) ++count;
  return count;
}

// How many of an op's last inner loops run over neighbouring dimensions of its operands.
int64_t AdjacentTrailingLoops(const HloInstruction& op) {
  if (const auto* dot = op.attrs_if<DotAttrs>())
    return std::min(TrailingRun(dot->lhs_contracting), TrailingRun(dot->rhs_contracting));
  if (!op.is(Opcode::kReduce)) return 1;
  Dims reduced = op.attrs<DimsAttrs>().dims;
  std::ranges::sort(reduced);
  return TrailingRun(reduced);
}

}  // namespace

InnerLoops PlanInnerLoops(const HloInstruction& op, const Index& index, int native_lanes) {
  InnerLoops loops = {InnerDims(op)};
  Dims& sizes = loops.sizes;
  if (sizes.empty()) sizes = {1};
  // A window is folded in order: running sums and select-and-scatter's expansion rely on it.
  if (Lanes(index) > 1 || op.is(Opcode::kReduceWindow) || native_lanes == 1) return loops;

  int64_t row = 1;
  for (int64_t n = AdjacentTrailingLoops(op); n > 1 && sizes.back() < native_lanes; --n) {
    row = sizes.back();
    sizes[sizes.size() - 2] *= row;
    sizes.pop_back();
  }
  while (sizes.size() > 1 && sizes.back() == 1) sizes.pop_back();
  // Without an identity every lane starts from the initial value, so short folds stay in order.
  const bool has_identity = op.callees().empty() || IdentityOf(*op.callee());
  if (sizes.back() < (has_identity ? 4 : 4 * native_lanes)) return loops;
  // Several registers of accumulators hide the latency of combining. A tuple fills more of them,
  // but the shuffles that keep the order of terms need all four, if enough steps repay them.
  const bool is_long = sizes.back() >= kStepsToRepayOrder * 4 * native_lanes;
  const bool takes_four = !op.shape().is_tuple() || (is_long && !Commutes(*op.callee()));
  int64_t lanes = int64_t{takes_four ? 4 : 2} * native_lanes;
  while (lanes > native_lanes && (lanes > sizes.back() || 2 * lanes > Product(sizes))) lanes /= 2;
  // With whole rows in a vector, each lane's place in its row is known.
  const int64_t whole_rows = std::lcm<int64_t>(row, native_lanes);
  if (has_identity && lanes % row != 0 && whole_rows <= lanes + native_lanes) lanes = whole_rows;
  loops.lanes = static_cast<int>(std::min(lanes, sizes.back()));
  return loops;
}

Values EmitReduction(Generator& generator, const HloInstruction& op, const Index& index) {
  return Reduction(generator, op, index).Emit();
}

Values InitialValues(Generator& generator, const HloInstruction& op) {
  if (IsContraction(op))
    return {ElementOf(generator.loops().code(), Literal(Shape(op.type(), {})), 0)};
  Values initial;
  for (int64_t i = op.operand_count() / 2; i < op.operand_count(); ++i)
    initial.push_back(generator.EvaluateOne(*op.operand(i), {}));
  return initial;
}

Values CombineSums(const HloInstruction& op, const Values& a, const Values& b) {
  if (IsContraction(op)) return {a[0] + b[0]};
  return SplatAll(EmitScalarComputation(*op.callee(), Join(a, b)), a[0].lanes());
}

Values AddTerms(const HloInstruction& op, const Values& sums, const Values& terms) {
  if (IsContraction(op)) return {AddProduct(sums[0], terms[0], terms[1])};
  return CombineSums(op, sums, terms);
}

Value AddProduct(Value sum, Value a, Value b) {
  if (IsFloat(sum.type())) return MultiplyAdd(a, b, sum);
  return sum + Cast(a, sum.type()) * Cast(b, sum.type());
}

}  // namespace kiln::codegen
