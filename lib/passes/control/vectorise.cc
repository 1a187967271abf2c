// Each scalar of the body becomes an array with an element for each trip. What a trip hands to the
// next becomes a cumulative op, where that gives the same bits.
#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "analysis/thresholds.h"
#include "kiln/formula.h"
#include "passes/control/rebuild.h"
#include "passes/control/trips.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace kiln {
namespace {

using namespace formula;
using enum Opcode;

bool HasOneElement(Op x) { return x->shape().is_array() && x->shape().element_count() == 1; }

bool IsExtremum(Op x) { return x->is(kMinimum) || x->is(kMaximum); }

bool RegroupsExactly(Op x) {
  return IsExtremum(x) || x->is(kAnd) || x->is(kOr) || x->is(kXor) ||
         (x->is(kAdd) && IsInteger(x->type()));
}

// What such an op combines with an element of the state, or null.
Op TermOf(Op x, int64_t element) {
  for (int side : {0, 1}) {
    if (RegroupsExactly(x) && ParameterElement(*x->operand(side)) == element)
      return x->operand(1 - side);
  }
  return nullptr;
}

// What cannot be done for all trips at once gives a null op, as does all that follows from it.
class Vectoriser {
 public:
  Vectoriser(HloInstruction& loop, const PassOptions& options)
      : loop_(loop), b_(loop.parent(), options), trips_(TripCount(loop)) {}

  bool Run() {
    if (!IsCandidate()) return false;
    Values state;
    for (int64_t i = 0; i < ElementCount(loop_.shape()); ++i) state.push_back(Final(i));
    // Without a sweep, the arrays would be memory that the loop did not need.
    if (!has_sweep_ || std::ranges::count(OpsOf(state), nullptr) > 0) return false;
    if (guesses_hold_.empty()) {
      loop_.ReplaceAllUsesWith(b_.Tuple(OpsOf(state)));
      return true;
    }
    // The loop stays, and has no trip left unless a guess was wrong.
    Value all_hold = Full(b_, Shape(ElementType::kPred, {}), 1);
    for (Value holds : guesses_hold_) all_hold = Total(kAnd, holds, all_hold);
    for (int64_t i = 0; i < std::ssize(state); ++i) {
      if (IsInvariant(loop_, i)) continue;
      // Choosing costs all of a vector, where the loop cost only what it wrote.
      if (state[i].shape().element_count() > 2 * trips_) return false;
      state[i] = Select(all_hold, state[i], Initial(i));
    }
    if (!all_hold.op) return false;
    loop_.SetOperand(0, b_.Tuple(OpsOf(state)));
    return true;
  }

 private:
  bool IsCandidate() const {
    const auto is_simple = [](Op x) { return !HasSideEffect(*x) && x->callees().empty(); };
    return trips_ >= kFewestVectorisedTrips && loop_.shape().is_tuple() &&
           loop_.callee(0)->instruction_count() <= kLargestVectorisedBody &&
           std::ranges::all_of(Join(loop_.callee(0)->PostOrder(), loop_.callee(1)->PostOrder()),
                               is_simple);
  }

  Value Null() { return {&b_, nullptr}; }
  Value Initial(int64_t element) { return {&b_, Element(loop_.operand(0), element)}; }
  Op Next(int64_t element) const { return Element(loop_.callee(0)->root(), element); }
  Value Repeated(Value x) { return Broadcast(Reshape(x, {}), {trips_}); }

  Value Final(int64_t element) {
    if (IsInvariant(loop_, element)) return Initial(element);
    Op next = Next(element);
    if (HasOneElement(next)) {
      if (Op term = TermOf(next, element))
        return Total(next->opcode(), Lift(term), Initial(element));
      if (!Before(element).op) return Null();
      return Reshape(Slice(Lift(next), 0, trips_ - 1, trips_), next->dims());
    }
    const std::optional<Progression> places = PlacesWritten(element);
    if (!places) return Null();
    return DynamicUpdateSlice(Initial(element), InOrderOf(*places, Lift(next->operand(1))), 0,
                              {&b_, b_.Integer(ElementType::kS64, Lowest(*places))});
  }

  // The places of a vector that an index visits, if they are all inside it and follow each other.
  std::optional<Progression> Sweep(Op vector, Op index) {
    const std::optional<Progression> places = ProgressionOf(loop_, index);
    if (vector->shape().rank() != 1 || !places || std::abs(places->step) != 1 ||
        Lowest(*places) < 0 || Lowest(*places) + trips_ > vector->dims()[0])
      return std::nullopt;
    has_sweep_ = true;
    return places;
  }

  std::optional<Progression> PlacesWritten(int64_t element) {
    Op next = Next(element);
    if (!next->is(kDynamicUpdateSlice) || ParameterElement(*next->operand(0)) != element ||
        next->shape().rank() != 1 || !HasOneElement(next->operand(1)))
      return std::nullopt;
    return Sweep(next, next->operand(2));
  }

  int64_t Lowest(const Progression& places) const {
    return std::min(places.first, places.At(trips_ - 1));
  }

  // From the order of trips to that of places, or back.
  Value InOrderOf(const Progression& places, Value x) {
    return places.step > 0 ? x : x.With(b_.Reverse(x.op, {0}));
  }

  Value Lift(Op x) {
    if (const auto known = lifted_.find(x); known != lifted_.end()) return known->second;
    const Value all = HasOneElement(x) ? Compute(x) : Null();
    return lifted_[x] = all;
  }

  Value Compute(Op x) {
    if (const std::optional<int64_t> element = ParameterElement(*x)) return Before(*element);
    if (x->is(kConstant)) return Repeated({&b_, b_.Constant(x->attrs<ConstantAttrs>().literal)});
    if (x->is(kReshape) || x->is(kBroadcast)) return Lift(x->operand(0));
    if (x->is(kDynamicSlice) && x->shape().rank() == 1) return Read(x->operand(0), x->operand(1));
    if (!IsElementwise(x->opcode())) return Null();
    Ops operands;
    for (Op operand : x->operands()) operands.push_back(Lift(operand).op);
    if (std::ranges::count(operands, nullptr) > 0) return Null();
    return {&b_, b_.Like(*x, operands, {trips_})};
  }

  Value Read(Op vector, Op index) {
    const std::optional<int64_t> element = ParameterElement(*vector);
    const std::optional<Progression> places = Sweep(vector, index);
    Value whole = Null();
    if (vector->is(kConstant)) whole.op = b_.Constant(vector->attrs<ConstantAttrs>().literal);
    // No earlier trip has changed the place that this one is about to.
    if (element && (IsInvariant(loop_, *element) || (places && places == PlacesWritten(*element))))
      whole = Initial(*element);
    if (!places) return TakeRows(whole, Lift(index));
    return InOrderOf(*places, Slice(whole, 0, Lowest(*places), Lowest(*places) + trips_));
  }

  // An element of the state at the start of each trip.
  Value Before(int64_t element) {
    if (IsInvariant(loop_, element)) return Repeated(Initial(element));
    // One that needs itself in any other way than below finds this.
    if (const auto [known, is_new] = before_.try_emplace(element, Null()); !is_new)
      return known->second;
    Op next = Next(element), term = TermOf(next, element);
    const Value first = Repeated(Initial(element));
    const std::optional<Value> guess = term ? std::nullopt : Guess(element, first);
    const Value after = guess  ? *guess
                        : term ? Apply(next->opcode(), {first, Running(next->opcode(), Lift(term))})
                               : Lift(next);
    if (!after.op) return Null();
    before_[element] =
        term && next->is(kAdd)
            ? after - Lift(term)
            : Concatenate({Slice(first, 0, 0, 1), Slice(after, 0, 0, trips_ - 1)}, 0);
    if (guess) guesses_hold_.push_back(Equal(Compute(next), after));
    lifted_[next] = after;
    return before_[element];
  }

  Value Total(Opcode opcode, Value terms, Value start) {
    if (!terms.op) return Null();
    const Value total = opcode == kAdd && RepeatedElement(terms.op)
                            ? Slice(Running(opcode, terms), 0, trips_ - 1, trips_)
                            : Fold(opcode, terms, false);
    return Apply(opcode, {start, Reshape(total, start.dims())});
  }

  Value Running(Opcode opcode, Value terms) {
    if (!terms.op) return Null();
    if (opcode == kAdd && RepeatedElement(terms.op))
      return terms * (Iota(b_, terms.shape(), 0) + 1);
    return trips_ <= kMostCumulativeTrips ? Fold(opcode, terms, true) : Null();
  }

  Value Fold(Opcode opcode, Value terms, bool is_cumulative) {
    HloComputation* combiner = MakeCombiner(loop_.parent().module(), opcode, terms.type());
    const std::optional<Literal> identity = IdentityOf(*combiner);
    if (!identity) return Null();
    const Ops init = {b_.Constant(*identity)};
    const Window window = {{.size = trips_, .pad_low = trips_ - 1}};
    return terms.With(is_cumulative ? b_.ReduceWindow({terms.op}, init, window, combiner)
                                    : b_.Reduce({terms.op}, init, {0}, combiner));
  }

  // x' = max(x + c, y), as in an alignment's score or a queue's length. Less the running sum of c,
  // it is a running maximum, unless a sum wraps.
  std::optional<Value> Guess(int64_t element, Value first) {
    Op next = Next(element);
    if (!IsExtremum(next) || !IsSigned(next->type())) return std::nullopt;
    for (int side : {0, 1}) {
      Op moved = next->operand(side);
      const bool subtracts =
          moved->is(kSubtract) && ParameterElement(*moved->operand(0)) == element;
      Op move = subtracts ? moved->operand(1) : moved->is(kAdd) ? TermOf(moved, element) : nullptr;
      if (move == nullptr) continue;
      const Value sum = Running(kAdd, Lift(move)), drift = subtracts ? -sum : sum;
      const Value best = Running(next->opcode(), Lift(next->operand(1 - side)) - drift);
      return drift + Apply(next->opcode(), {first, best});
    }
    return std::nullopt;
  }

  HloInstruction& loop_;
  Rewriter b_;
  const int64_t trips_;
  absl::flat_hash_map<Op, Value> lifted_;
  absl::flat_hash_map<int64_t, Value> before_;
  // For each trip, whether it would turn a guess before it into the one after it.
  Values guesses_hold_;
  bool has_sweep_ = false;
};

}  // namespace

absl::StatusOr<bool> VectoriseLoops(HloModule& module, const PassOptions& options) {
  if (options.limits_memory) return false;
  return VisitControlFlow(
      module, [&](HloInstruction& op) { return op.is(kWhile) && Vectoriser(op, options).Run(); });
}

}  // namespace kiln
