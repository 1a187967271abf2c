// JAX turns LAPACK's pivots into a permutation with a loop: for each i, it swaps p[i] and
// p[pivots[i]], by two gathers and two scatters. This follows each place through the swaps instead.

#include <map>
#include <vector>

#include "analysis/thresholds.h"
#include "passes/expand/matrices.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace kiln {
namespace {

using enum Opcode;

// What a value of such a loop is, for each matrix of the batch.
enum class Role : uint8_t {
  kOther,
  kPivots,
  kPlaces,       // p
  kCounter,      // i
  kPivot,        // pivots[i]
  kAtCounter,    // p[i]
  kAtPivot,      // p[pivots[i]]
  kHalfSwapped,  // p, once p[i] is set
  kSwapped,
};

bool IsElement(Op x, Op tuple, int64_t index) {
  return x->is(kGetTupleElement) && x->operand(0) == tuple && x->attrs<IndexAttrs>().index == index;
}

// Those of getrf, counted from 0, so that each names a row.
bool ArePivots(Op x) {
  if (!x->is(kSubtract) || !IsSplat(x->operand(1), 1) || !x->operand(0)->is(kGetTupleElement))
    return false;
  Op call = x->operand(0)->operand(0);
  const auto* attrs = call->attrs_if<CustomCallAttrs>();
  return attrs != nullptr && attrs->target.starts_with("lapack_") &&
         attrs->target.ends_with("getrf_ffi") && IsElement(x->operand(0), call, 1);
}

bool CountsAlongLast(Op x) {
  return x->type() == ElementType::kS32 && CountsAlong(x, x->shape().rank() - 1);
}

class SwapLoop {
 public:
  explicit SwapLoop(const HloInstruction& loop) {
    Op start = loop.operand(0), next = loop.callee(0)->root(), state = loop.callee(0)->parameter(0);
    if (!start->is(kTuple) || !next->is(kTuple)) return;
    for (int64_t i = 0; i < start->operand_count(); ++i) {
      Op first = start->operand(i), later = next->operand(i);
      const bool counts = first->shape().is_array() && first->dims().empty() && IsIndex(first) &&
                          IsSplat(first, 0) && later->is(kAdd) &&
                          IsElement(later->operand(0), state, i) && IsSplat(later->operand(1), 1);
      Role& role = state_.emplace_back(counts ? Role::kCounter : Role::kOther);
      if (pivots == nullptr && ArePivots(first) && IsElement(later, state, i)) {
        role = Role::kPivots;
        pivots = first;
      } else if (places == nullptr && CountsAlongLast(first)) {
        role = Role::kPlaces;
        places = first;
        result = i;
      }
    }
    if (pivots == nullptr || places == nullptr || pivots->dims().empty()) return;
    batch_ = Dims(pivots->dims().begin(), pivots->dims().end() - 1);
    for (const HloComputation* callee : loop.callees()) {
      for (Op x : callee->PostOrder()) roles_[x] = FindRole(x);
    }
    Op test = loop.callee(1)->root();
    matches = FactorsHaveRows() && IsLess(test) && RoleOf(test->operand(0)) == Role::kCounter &&
              IsSplat(test->operand(1), static_cast<double>(pivots->dims().back())) &&
              RoleOf(next->operand(result)) == Role::kSwapped;
  }

  bool matches = false;
  // As the loop starts, and which of its results is the permutation.
  Op pivots = nullptr, places = nullptr;
  int64_t result = 0;

 private:
  static bool IsIndex(Op x) {
    return x->type() == ElementType::kS32 || x->type() == ElementType::kS64;
  }

  bool FactorsHaveRows() const {
    const Dims factors = pivots->operand(0)->operand(0)->shape().Leaves()[0].dims();
    return !factors.empty() && places->dims() == Dims(factors.begin(), factors.end() - 1) &&
           places->dims() == Join(batch_, Dims{places->dims().back()});
  }

  // Whether these dimension numbers pick one element of each matrix's row, by such an index.
  template <typename Attrs>
  bool PicksOne(const Attrs& attrs, const Dims& indexed, Role index) const {
    const Dims batching = index == Role::kPivot ? Sequence(0, std::ssize(batch_)) : Dims{};
    return indexed == Dims{std::ssize(batch_)} && attrs.operand_batching_dims == batching &&
           attrs.indices_batching_dims == batching;
  }

  Role RoleOfRead(Op x) const {
    const Role array = RoleOf(x->operand(0)), index = RoleOf(x->operand(1));
    if (x->shape().element_count() != Product(batch_)) return Role::kOther;
    if (const auto* gather = x->attrs_if<GatherAttrs>()) {
      if (!PicksOne(*gather, gather->start_index_map, index) || gather->slice_sizes.back() != 1)
        return Role::kOther;
    } else if (!batch_.empty()) {
      return Role::kOther;
    }
    if (array == Role::kPivots && index == Role::kCounter) return Role::kPivot;
    if (array == Role::kPlaces && index == Role::kCounter) return Role::kAtCounter;
    return array == Role::kPlaces && index == Role::kPivot ? Role::kAtPivot : Role::kOther;
  }

  Role RoleOfWrite(Op x) const {
    if (x->operand_count() != 3) return Role::kOther;
    const auto& scatter = x->attrs<ScatterAttrs>();
    const Role array = RoleOf(x->operand(0)), index = RoleOf(x->operand(1)),
               value = RoleOf(x->operand(2));
    if (!PicksOne(scatter, scatter.scatter_dims_to_operand_dims, index) ||
        scatter.inserted_window_dims != Dims{std::ssize(batch_)} ||
        x->operand(2)->dims() != batch_ || x->callee()->root() != x->callee()->parameter(1)) {
      return Role::kOther;
    }
    if (array == Role::kPlaces && index == Role::kCounter && value == Role::kAtPivot)
      return Role::kHalfSwapped;
    const bool ends =
        array == Role::kHalfSwapped && index == Role::kPivot && value == Role::kAtCounter;
    return ends ? Role::kSwapped : Role::kOther;
  }

  Role RoleOf(Op x) const { return roles_.at(x); }

  Role FindRole(Op x) const {
    const auto only_if_single = [](Role role) {
      return role >= Role::kCounter && role <= Role::kAtPivot ? role : Role::kOther;
    };
    switch (x->opcode()) {
      case kGetTupleElement:
        return x->operand(0)->is(kParameter) ? state_[x->attrs<IndexAttrs>().index] : Role::kOther;
      case kConvert:
      case kReshape:
        return IsIndex(x) ? only_if_single(RoleOf(x->operand(0))) : Role::kOther;
      case kSelect:  // It wraps a negative index, and there is none.
        return KeepsIndexUnlessNegative(x) ? only_if_single(RoleOf(x->operand(2))) : Role::kOther;
      case kDynamicSlice:
      case kGather:
        return x->operand_count() == 2 ? RoleOfRead(x) : Role::kOther;
      case kScatter:
        return RoleOfWrite(x);
      default:
        return Role::kOther;
    }
  }

  std::vector<Role> state_;
  std::map<Op, Role> roles_;
  Dims batch_;
};

// What ends in a place began where the swaps, undone from the last, take it. The batch goes last,
// so that it fills the lanes.
Op Permutation(Builder& b, const SwapLoop& loop) {
  const int64_t rank = loop.places->shape().rank();
  const Dims order = Join(Dims{rank - 1}, Sequence(0, rank - 1));
  const formula::Value pivots = formula::Transpose({&b, loop.pivots}, order);
  formula::Value place = formula::Transpose({&b, loop.places}, order);
  for (int64_t i = pivots.dims()[0] - 1; i >= 0; --i) {
    const auto pivot = Broadcast(SliceAt(pivots, 0, i), place.dims(), Sequence(1, rank));
    place = Exchange(place, Like(place, static_cast<double>(i)), pivot);
  }
  return Transpose(place, InversePermutation(order)).op;
}

}  // namespace

absl::StatusOr<bool> UnrollPivotLoops(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    for (HloInstruction* op : computation->PostOrder()) {
      if (!op->is(kWhile)) continue;
      const SwapLoop loop(*op);
      if (!loop.matches || loop.pivots->shape().element_count() == 0 ||
          loop.places->dims().back() > kMostUnrolledPivots)
        continue;
      for (HloInstruction* user : op->Users()) {
        if (!IsElement(user, op, loop.result)) continue;
        Builder b(*computation);
        Op permutation = Permutation(b, loop);
        if (permutation == nullptr) return At(*op, b.status());
        user->ReplaceAllUsesWith(permutation);
        changed = true;
      }
    }
  }
  return changed;
}

}  // namespace kiln
