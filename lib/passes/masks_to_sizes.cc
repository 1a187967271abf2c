// A static program's own masks often say that only the first so many elements count.
#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "analysis/thresholds.h"
#include "ir/status.h"
#include "kiln/formula.h"
#include "passes/key_masks.h"
#include "passes/masks.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace kiln {
namespace {

using enum Opcode;
using formula::Value;

constexpr ElementType kS64 = ElementType::kS64;

// A predicate that has one value below `last` or up to it, and the other from there on.
struct Prefix {
  Op last;
  bool is_inclusive, holds_first;
};

// Whether it is 0, 1, 2... along the axis.
bool Counts(Axis axis) {
  for (axis = FirstAxis(axis); axis.array->is(kConvert);
       axis = FirstAxis({axis.array->operand(0), axis.dim})) {
    if (!IsInteger(axis.array->type()) || BitWidth(axis.array->type()) < 32) return false;
  }
  return IsInteger(axis.array->type()) && BitWidth(axis.array->type()) >= 32 &&
         axis.array->dims()[axis.dim] <= std::numeric_limits<int32_t>::max() &&
         CountsAlong(axis.array, axis.dim);
}

std::optional<Prefix> PrefixOf(Axis predicate) {
  const auto [test, dim] = FirstAxis(predicate);
  if (test->is(kNot) && test->operand(0)->is(kCompare)) {
    std::optional<Prefix> opposite = PrefixOf({test->operand(0), dim});
    if (opposite) opposite->holds_first ^= true;
    return opposite;
  }
  using enum Comparison;
  const auto* compare = test->attrs_if<CompareAttrs>();
  if (compare == nullptr || compare->direction == kEq || compare->direction == kNe)
    return std::nullopt;
  for (int side : {0, 1}) {
    const Op last = RepeatedElement(test->operand(1 - side));
    if (last == nullptr || last->is(kConstant) || last->type() == ElementType::kU64 ||
        !Counts({test->operand(side), dim}))
      continue;
    const bool is_less = (compare->direction == kLt || compare->direction == kLe) == (side == 0);
    const bool allows_equal = compare->direction == kLe || compare->direction == kGe;
    return Prefix{last, is_less == allows_equal, is_less};
  }
  return std::nullopt;
}

Value SizeOf(Builder& b, const Prefix& prefix, int64_t length) {
  const Value last = Min(Max(Convert(formula::Reshape({&b, prefix.last}, {}), kS64), -1), length);
  return Min(prefix.is_inclusive ? last + 1 : Max(last, 0), length);
}

// Whether a call can change it.
bool Varies(Op x, std::set<Op>& seen) {
  if (x->is(kParameter) || seen.size() > kMostMaskOps) return true;
  return seen.insert(x).second &&
         std::ranges::any_of(x->operands(), [&](Op operand) { return Varies(operand, seen); });
}

// One past the last key that any row keeps; or all, if some row keeps none.
Value KeyCount(Builder& b, const KeyMask& mask) {
  const int64_t keys = mask.axis.array->dims()[mask.axis.dim];
  const std::optional<Prefix> prefix = mask.keeps ? PrefixOf(mask.axis) : std::nullopt;
  if (prefix && prefix->holds_first == mask.keeps) return OrAll(SizeOf(b, *prefix, keys), keys);
  const Value of_rows = KeyEnds(b, mask);
  return Convert(Largest(of_rows, Sequence(0, of_rows.rank())), kS64);
}

// The maximum in exp(scores - maximum), and the scores along their keys in each of the two.
struct Softmax {
  Op maximum;
  Axis scores, exponentials;
};

std::optional<Softmax> SoftmaxOf(Op exp) {
  const Op difference = exp->operand(0);
  if (!difference->is(kSubtract) || !difference->operand(1)->is(kBroadcast)) return std::nullopt;
  Op maximum = SkipConverts(difference->operand(1)->operand(0));
  while (maximum->is(kReshape)) maximum = SkipConverts(maximum->operand(0));
  if (!maximum->is(kReduce) || DimsOf(*maximum).size() != 1 ||
      CombinerOpcode(*maximum->callee()) != kMaximum ||
      !IsSplat(maximum->operand(1), -std::numeric_limits<double>::infinity()))
    return std::nullopt;
  // Both see the scores in one order, so that each row gets its own maximum.
  const auto under_reshapes = [](Op x) {
    while (SkipConverts(x)->is(kReshape)) x = SkipConverts(x)->operand(0);
    return SkipConverts(x);
  };
  const Axis reduced = {maximum->operand(0), DimsOf(*maximum)[0]};
  const Dims& mapping = DimsOf(*difference->operand(1));
  if (under_reshapes(reduced.array) != under_reshapes(difference->operand(0)) ||
      !std::ranges::is_sorted(mapping))
    return std::nullopt;
  for (int64_t dim : Complement(exp->shape().rank(), mapping)) {
    const Axis scores = FirstAxis({difference->operand(0), dim});
    if (exp->dims()[dim] >= kFewestLimitedKeys && scores == FirstAxis(reduced))
      return Softmax{maximum, scores, {exp, dim}};
  }
  return std::nullopt;
}

// The sums and dots along the axis that zeros at its end lead to, with the operand that has them.
void AddSumsOfZeros(Axis zeros, std::vector<std::pair<HloInstruction::Use, int64_t>>& sums,
                    int& budget) {
  for (const HloInstruction::Use& use : zeros.array->uses()) {
    if (--budget < 0) return;
    const Op user = use.user;
    const auto* dot = user->attrs_if<DotAttrs>();
    const auto is_of_row = [&](Op x) {
      return x->is(kBroadcast) && !Contains(DimsOf(*x), zeros.dim);
    };
    const bool scales = (user->is(kMultiply) || (user->is(kDivide) && use.operand == 0)) &&
                        is_of_row(user->operand(1 - use.operand));
    const bool chooses =
        user->is(kSelect) && use.operand > 0 && IsSplat(user->operand(3 - use.operand), 0);
    if (scales || chooses || (user->is(kConvert) && IsFloat(user->type()))) {
      AddSumsOfZeros({user, zeros.dim}, sums, budget);
    } else if (const std::optional<Axis> view = AxisAfter(zeros, user)) {
      AddSumsOfZeros(*view, sums, budget);
    } else if (dot ? Contains(use.operand == 0 ? dot->lhs_contracting : dot->rhs_contracting,
                              zeros.dim)
                   : user->is(kReduce) && Contains(DimsOf(*user), zeros.dim) &&
                         CombinerOpcode(*user->callee()) == kAdd) {
      sums.emplace_back(use, zeros.dim);
    }
  }
}

class Finder {
 public:
  explicit Finder(HloComputation& computation) : b_(computation) {}

  const absl::Status& status() const { return b_.status(); }

  // Ends the maximum, the sum and the product with the values at the last key that is kept.
  bool LimitAttention(Op exp) {
    const std::optional<Softmax> softmax = SoftmaxOf(exp);
    const std::optional<KeyMask> mask = softmax ? MaskOf(softmax->scores) : std::nullopt;
    if (std::set<Op> seen; !mask || !Varies(mask->axis.array, seen)) return false;
    std::vector<std::pair<HloInstruction::Use, int64_t>> sums;
    int budget = kMostMaskOps;
    AddSumsOfZeros(softmax->exponentials, sums, budget);
    if (std::ranges::none_of(sums, [](const auto& sum) { return sum.first.user->is(kDot); }))
      return false;

    Op& count = counts_[mask->Key()];
    if (count == nullptr) count = KeyCount(b_, *mask).op;
    Mask(softmax->maximum, 0, DimsOf(*softmax->maximum)[0], count,
         -std::numeric_limits<double>::infinity());
    for (const auto& [use, dim] : sums) {
      Mask(use.user, use.operand, dim, count, 0);
      const auto* dot = use.user->attrs_if<DotAttrs>();
      if (dot == nullptr) continue;
      const Dims* sides[] = {&dot->lhs_contracting, &dot->rhs_contracting};
      const int64_t which =
          std::ranges::find(*sides[use.operand], dim) - sides[use.operand]->begin();
      Mask(use.user, 1 - use.operand, (*sides[1 - use.operand])[which], count, 0);
    }
    served_.insert(softmax->scores.array);
    return true;
  }

  // select(iota < size, x, fill) => mask(x, size, fill), where that saves computing x.
  bool LimitSelect(Op select) {
    if (served_.contains(select) || select->shape().element_count() < kLeastMaskedElements)
      return false;
    for (int64_t dim = 0; dim < select->shape().rank(); ++dim) {
      const int64_t length = select->dims()[dim];
      const std::optional<Prefix> prefix =
          length >= kFewestLimitedKeys ? PrefixOf({select->operand(0), dim}) : std::nullopt;
      if (!prefix) continue;
      const Op x = select->operand(prefix->holds_first ? 1 : 2);
      const Op fill = RepeatedElement(select->operand(prefix->holds_first ? 2 : 1));
      if (fill == nullptr || RepeatedElement(x) != nullptr) return false;
      const Ops operands = {x, SizeOf(b_, *prefix, length).op,
                            formula::Reshape({&b_, fill}, {}).op};
      select->ReplaceAllUsesWith(b_.Make(kMask, operands, IndexAttrs{dim}));
      return true;
    }
    return false;
  }

 private:
  void Mask(Op user, int64_t operand, int64_t dim, Op size, double fill) {
    const Op x = user->operand(operand);
    const Op masked =
        b_.Make(kMask, {x, size, b_.Full(Shape(x->type(), {}), fill)}, IndexAttrs{dim});
    if (masked != nullptr) user->SetOperand(operand, masked);
  }

  Builder b_;
  // Layers share a mask.
  std::map<decltype(KeyMask().Key()), Op> counts_;
  std::set<Op> served_;
};

}  // namespace

absl::StatusOr<bool> MasksToSizes(HloModule& module, const PassOptions& options) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    Finder finder(*computation);
    const Ops ops = computation->PostOrder();
    for (Op op : ops)
      changed |= op->is(kExp) && !options.strict_numerics && finder.LimitAttention(op);
    for (Op op : ops) changed |= op->is(kSelect) && finder.LimitSelect(op);
    KILN_RETURN_IF_ERROR(finder.status());
  }
  return changed;
}

}  // namespace kiln
