// Rules for reduce and reduce-window.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "passes/simplify/range.h"
#include "passes/simplify/rules.h"

namespace kiln {
namespace {

// Reducing one element is combining it with the init.
Op ReduceOfOneElement(Rewriter& b, HloInstruction& reduce) {
  const Dims& dims = reduce.operand(0)->dims();
  const HloComputation& combiner = *reduce.callee();
  if (Product(Pick(dims, DimsOf(reduce))) != 1 || !CanApplyToArrays(combiner)) return nullptr;
  const int64_t count = reduce.operand_count() / 2;
  const Dims kept = Pick(dims, Complement(std::ssize(dims), DimsOf(reduce)));
  Ops inits, elements;
  for (int64_t i = 0; i < count; ++i) {
    elements.push_back(b.Reshape(reduce.operand(i), kept));
    inits.push_back(b.Repeat(reduce.operand(count + i), kept));
  }
  const Ops results = ApplyToArrays(b, combiner, Join(inits, elements));
  return reduce.shape().is_tuple() ? b.Tuple(results) : results[0];
}

// reduce(transpose(x)) => transpose(reduce(x)), which has less to transpose.
Op ReduceOfTranspose(Rewriter& b, HloInstruction& reduce) {
  Op transpose = reduce.operand(0);
  if (!transpose->is(Opcode::kTranspose) || !CombinerOpcode(*reduce.callee())) return nullptr;
  const int64_t rank = transpose->shape().rank();
  const Dims kept = Pick(DimsOf(*transpose), Complement(rank, DimsOf(reduce)));
  Dims permutation;
  for (int64_t dim : kept) {
    permutation.push_back(
        std::count_if(kept.begin(), kept.end(), [&](int64_t d) { return d < dim; }));
  }
  Op reduced = b.Reduce({transpose->operand(0)}, {reduce.operand(1)}, Complement(rank, kept),
                        reduce.callee());
  return b.Transpose(reduced, permutation);
}

// An argmax keeps index i over j where `wins or (ties and i < j)`. Its terms come in the order of
// their indices, so that is `wins or ties`.
Op DropIndexComparison(Rewriter& b, HloInstruction& reduce) {
  if (reduce.operand_count() != 4 || DimsOf(reduce).size() != 1) return nullptr;
  const int64_t dim = DimsOf(reduce)[0];
  Op indices = reduce.operand(1);
  if (!IsInteger(indices->type()) || !CountsAlong(indices, dim) || !IsSplat(reduce.operand(3), 0) ||
      indices->dims()[dim] > RangeOfType(indices->type()).high) {
    return nullptr;
  }
  const auto comparison_in = [](const HloComputation& combiner) -> Op {
    const Ops both = {combiner.parameter(1), combiner.parameter(3)};
    Op root = combiner.root();
    Op pick = root->is(Opcode::kTuple) ? root->operand(1) : root;
    if (!pick->is(Opcode::kSelect) || pick->operand(1) != both[0] || pick->operand(2) != both[1])
      return nullptr;
    Op either = pick->operand(0);
    Op tie = either->is(Opcode::kOr) ? either->operand(1) : either;
    Op less = tie->is(Opcode::kAnd) ? tie->operand(1) : tie;
    const bool matches = less->is(Opcode::kCompare) && less->operands() == both &&
                         less->attrs<CompareAttrs>().direction == Comparison::kLt && tie != less &&
                         either != tie && IsUsedOnlyBy(*less, *tie) &&
                         IsUsedOnlyBy(*tie, *either) && IsUsedOnlyBy(*either, *pick) &&
                         both[0]->uses().size() == 2 && both[1]->uses().size() == 2;
    return matches ? less : nullptr;
  };
  if (comparison_in(*reduce.callee()) == nullptr) return nullptr;
  HloComputation* simpler = reduce.parent().module().AddClone(*reduce.callee());
  Op tie = comparison_in(*simpler)->uses()[0].user;
  Replace(*tie, tie->operand(0));
  return b.Make(Opcode::kReduce, reduce.operands(), reduce.attrs(), {simpler});
}

// An argmax takes the value where `a > b or a is NaN`, and the index also where `a == b`. If the
// value is not read, it does not matter which of two equal ones stays, and `>=` decides for both.
Op DropTieComparison(Rewriter& b, HloInstruction& reduce) {
  const auto reads_index = [](const auto& use) {
    return use.user->is(Opcode::kGetTupleElement) &&
           use.user->template attrs<IndexAttrs>().index == 1;
  };
  if (reduce.operand_count() != 4 || reduce.IsRoot() ||
      !std::ranges::all_of(reduce.uses(), reads_index))
    return nullptr;
  const auto comparison_in = [](const HloComputation& combiner) -> Op {
    const Ops both = {combiner.parameter(0), combiner.parameter(2)};
    const auto compares = [](Op x, const Ops& sides, Comparison direction) {
      return x->is(Opcode::kCompare) && x->operands() == sides &&
             x->attrs<CompareAttrs>() == CompareAttrs{direction};
    };
    Op root = combiner.root();
    if (!root->is(Opcode::kTuple)) return nullptr;
    Op value = root->operand(0), index = root->operand(1);
    if (!value->is(Opcode::kSelect) || !index->is(Opcode::kSelect)) return nullptr;
    Op wins = value->operand(0), either = index->operand(0);
    if (value->operands() != Join(Ops{wins}, both) || !either->is(Opcode::kOr) ||
        index->operands() != Ops{either, combiner.parameter(1), combiner.parameter(3)} ||
        either->operand(0) != wins || !compares(either->operand(1), both, Comparison::kEq))
      return nullptr;
    const bool keeps_nan =
        wins->is(Opcode::kOr) && compares(wins->operand(1), Ops(2, both[0]), Comparison::kNe);
    Op strict = keeps_nan ? wins->operand(0) : wins;
    const bool orders =
        compares(strict, both, Comparison::kGt) || compares(strict, both, Comparison::kLt);
    return orders ? strict : nullptr;
  };
  if (comparison_in(*reduce.callee()) == nullptr) return nullptr;
  HloComputation* simpler = reduce.parent().module().AddClone(*reduce.callee());
  Comparison& direction = comparison_in(*simpler)->mutable_attrs<CompareAttrs>().direction;
  direction = direction == Comparison::kGt ? Comparison::kGe : Comparison::kLe;
  Op either = simpler->root()->operand(1)->operand(0);
  Replace(*either, either->operand(0));
  return b.Make(Opcode::kReduce, reduce.operands(), reduce.attrs(), {simpler});
}

// A window's own padding stands for the init, which must make no difference.
Op ReduceWindowOfPad(Rewriter& b, HloInstruction& reduce) {
  if (reduce.operand_count() != 2) return nullptr;
  Op pad = reduce.operand(0), init = reduce.operand(1);
  if (!OnlyAddsEdges(*pad) || !AreEqualSplats(pad->operand(1), init) ||
      !MayRepeatInit(*reduce.callee(), init)) {
    return nullptr;
  }
  Window window = reduce.attrs<WindowAttrs>().window;
  for (size_t d = 0; d < window.size(); ++d) {
    if (!AddPadding(window[d], pad->attrs<PadAttrs>().padding[d])) return nullptr;
  }
  return b.ReduceWindow({pad->operand(0)}, {init}, window, reduce.callee());
}

// Along a dimension where a broadcast does not vary and the window meets no padding, all results
// are equal, so one is enough. This shrinks the counts that an average pool divides by.
Op ReduceWindowOfBroadcast(Rewriter& b, HloInstruction& reduce) {
  Op broadcast = reduce.operand(0);
  if (reduce.operand_count() != 2 || !broadcast->is(Opcode::kBroadcast)) return nullptr;
  const Window& window = reduce.attrs<WindowAttrs>().window;
  Dims input_dims = broadcast->dims(), varying;
  for (int64_t d = 0; d < std::ssize(window); ++d) {
    const WindowDim& dim = window[d];
    if (Contains(DimsOf(*broadcast), d) || dim.pad_low != 0 || dim.pad_high != 0 ||
        dim.base_dilation != 1) {
      varying.push_back(d);
    } else {
      input_dims[d] = (dim.size - 1) * dim.window_dilation + 1;
    }
  }
  const Dims dims = Pick(reduce.dims(), varying);
  if (Product(dims) == reduce.shape().element_count()) return nullptr;
  Op input = b.Broadcast(broadcast->operand(0), input_dims, DimsOf(*broadcast));
  Op reduced = b.ReduceWindow({input}, {reduce.operand(1)}, window, reduce.callee());
  return b.Broadcast(b.Reshape(reduced, dims), reduce.dims(), varying);
}

}  // namespace

bool AddPadding(WindowDim& dim, const Padding& padding) {
  if (padding == Padding{}) return true;
  if (dim.base_dilation != 1 || dim.pad_low < 0 || dim.pad_high < 0) return false;
  dim.pad_low += padding.low;
  dim.pad_high += padding.high;
  return true;
}

Rules ReduceRules() {
  return {
      {Opcode::kReduce, ReduceOfOneElement},      {Opcode::kReduce, ReduceOfTranspose},
      {Opcode::kReduce, DropIndexComparison},     {Opcode::kReduce, DropTieComparison},
      {Opcode::kReduceWindow, ReduceWindowOfPad}, {Opcode::kReduceWindow, ReduceWindowOfBroadcast},
  };
}

}  // namespace kiln
