#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/thresholds.h"
#include "ir/dims.h"
#include "ir/limits.h"
#include "ir/padded/padded.h"
#include "kiln/formula.h"
#include "kiln/rewrite.h"
#include "passes/masks.h"
#include "passes/match.h"
#include "passes/parallel_scans.h"
#include "passes/passes.h"

namespace kiln {
namespace {

struct Scan {
  int64_t dim;
  bool is_reverse;

  // Result i combines the elements up to i, or from i on.
  Window WindowFor(const Dims& dims) const {
    Window window(dims.size());
    window[dim].size = dims[dim];
    (is_reverse ? window[dim].pad_high : window[dim].pad_low) = dims[dim] - 1;
    return window;
  }

  // Adds `before` elements where the scan starts and `after` where it ends.
  Op Pad(Rewriter& b, Op x, Op value, int64_t before, int64_t after) const {
    std::vector<Padding> padding(x->dims().size());
    padding[dim] = is_reverse ? Padding{after, before} : Padding{before, after};
    return b.Pad(x, value, padding);
  }

  // `count` elements, after the first `skipped` that the scan meets.
  Op Take(Rewriter& b, Op x, int64_t skipped, int64_t count) const {
    SliceAttrs attrs = WholeSlice(x->dims());
    attrs.starts[dim] = is_reverse ? x->dims()[dim] - skipped - count : skipped;
    attrs.limits[dim] = attrs.starts[dim] + count;
    return b.Slice(x, attrs);
  }

  // If a mask says that a forward scan of `x` matters only up to a size: that size.
  Op SizeOf(Op x) const {
    x = SkipConverts(x);
    const bool has_size = !is_reverse && x->is(Opcode::kMask) && x->operand_count() == 2 &&
                          x->attrs<IndexAttrs>().index == dim;
    return has_size ? x->operand(1) : nullptr;
  }
};

std::optional<Scan> AsScan(const HloInstruction& reduce) {
  const Window& window = reduce.attrs<WindowAttrs>().window;
  const Dims& dims = reduce.operand(0)->dims();
  for (int64_t d = 0; d < std::ssize(window); ++d) {
    const Scan scan = {d, window[d].pad_low == 0};
    if (window[d].size > 2 && window == scan.WindowFor(dims)) return scan;
  }
  return std::nullopt;
}

// A reduce-window may regroup its terms and take in its init many times. A single op for which that
// plainly changes the result is spared all the same.
bool MayRegroup(const HloComputation& combiner, Op init) {
  if (combiner.instruction_count() <= 3) return MayRepeatInit(combiner, init);
  return CanApplyToArrays(combiner);
}

// A product of some of the terms may overflow, though no product from the start does.
bool MultipliesFloats(const HloComputation& combiner) {
  return std::ranges::any_of(combiner.PostOrder(),
                             [](Op x) { return x->is(Opcode::kMultiply) && IsFloat(x->type()); });
}

bool AddsFloats(const HloComputation& combiner) {
  return CombinerOpcode(combiner) == Opcode::kAdd && IsFloat(combiner.root()->type());
}

// Whether result `i` of several is a sum of floats that the others have no part in.
bool IsSeparateSum(const HloComputation& combiner, int64_t i) {
  const HloInstruction& root = *combiner.root();
  if (!root.is(Opcode::kTuple) || !root.operand(i)->is(Opcode::kAdd)) return false;
  const Ops sides = {combiner.parameter(i), combiner.parameter(root.operand_count() + i)};
  return IsFloat(sides[0]->type()) &&
         std::ranges::is_permutation(root.operand(i)->operands(), sides);
}

// One reduce-window. It scans one array, or several together.
class Splitter {
 public:
  Splitter(Rewriter& b, HloComputation* combiner, Ops inits, const Scan& scan)
      : b_(b), combiner_(combiner), inits_(std::move(inits)), across_(scan) {}

  // Each result is the one before it combined with one element. A window is folded in index order,
  // which for a forward scan is just that.
  Ops InOrder(const Ops& x) const {
    const Dims dims = x[0]->dims();
    if (dims[across_.dim] > kBlockLength) return ByLoop(x);
    if (!across_.is_reverse) return Apply(across_, dims, x);
    if (!Commutes(*combiner_)) return ByLoop(x);
    const auto flip = [&](Op y, Op) { return b_.Reverse(y, {across_.dim}); };
    return Each(Apply({across_.dim, false}, dims, Each(x, flip)), flip);
  }

  // Each step combines every element with the one at twice the distance of the step before.
  Ops ByDoubling(Ops x) const {
    const Dims dims = x[0]->dims();
    const int64_t length = dims[across_.dim];
    for (int64_t distance = 1; distance < length; distance *= 2) {
      x = Combine(
          Each(x, [&](Op y, Op init) { return across_.Pad(b_, y, init, distance, -distance); }), x);
    }
    if (!std::has_single_bit<uint64_t>(length)) return x;
    // The last element has not met the initial value yet.
    return Combine(Each(x, [&](Op, Op init) { return b_.Repeat(init, dims); }), x);
  }

  // Scans within blocks, then scans the blocks' totals and carries those in.
  Ops ByBlocks(const Ops& x, bool in_parallel) const {
    if (in_parallel && AddsFloats(*combiner_)) return {SumOfLevels(x[0])};
    const Scan within = {across_.dim + 1, across_.is_reverse};
    const int64_t length = x[0]->dims()[across_.dim], blocks = CeilDiv(length, kBlockLength);
    Dims outer_dims = x[0]->dims(), padded_dims = outer_dims;
    outer_dims[across_.dim] = blocks;
    padded_dims[across_.dim] = blocks * kBlockLength;
    Dims block_dims = outer_dims;
    block_dims.insert(block_dims.begin() + within.dim, kBlockLength);

    const Ops partial =
        Apply(within, block_dims, Each(x, [&](Op y, Op init) {
                return b_.Reshape(across_.Pad(b_, y, init, 0, blocks * kBlockLength - length),
                                  block_dims);
              }));
    if (!b_.status().ok()) return x;
    const Ops totals = Each(partial, [&](Op y, Op) {
      const Op total = b_.Reshape(within.Take(b_, y, kBlockLength - 1, 1), outer_dims);
      const formula::Value size = {&b_, across_.SizeOf(x[0])};
      if (size.op == nullptr) return total;
      return b_.Make(Opcode::kMask,
                     {total, ((Min(size, length) + (kBlockLength - 1)) / kBlockLength).op},
                     IndexAttrs{across_.dim});
    });
    const Ops joined = AddsFloats(*combiner_) ? Ops{CarrySums(partial[0], totals[0])}
                                              : Carry(partial, Apply(across_, outer_dims, totals));
    return Each(joined,
                [&](Op y, Op) { return across_.Take(b_, b_.Reshape(y, padded_dims), 0, length); });
  }

 private:
  // Each level sums, within blocks, the totals of the level below. An element adds what comes
  // before it from the lowest level up. The last of a block thus has just the sum that the level
  // above finds for it, and from which the next block starts.
  Op SumOfLevels(Op x) const {
    using formula::Value;
    const int64_t dim = across_.dim;
    const Scan within = {dim + 1, across_.is_reverse};
    // The scan's dimension as `count` runs, or as one. Each keeps its place in the scan's order.
    const auto in_runs = [&](int64_t count, std::optional<int64_t> run) {
      Dims dims = x->dims();
      dims[dim] = count;
      if (run) dims.insert(dims.begin() + within.dim, *run);
      return dims;
    };
    Value sum, totals = {&b_, x};
    for (int64_t span = 1, count = x->dims()[dim]; count > 1; span *= kBlockLength) {
      const int64_t run = std::min(count, kBlockLength), blocks = CeilDiv(count, run);
      const Dims dims = in_runs(blocks, run);
      const Op padded = across_.Pad(b_, totals.op, inits_[0], 0, blocks * run - count);
      Op partial = Apply(within, dims, {b_.Reshape(padded, dims)})[0];
      if (partial == nullptr) return x;
      totals = Reshape(Value{&b_, within.Take(b_, partial, run - 1, 1)}, in_runs(blocks, {}));
      if (span > 1) partial = within.Pad(b_, partial, inits_[0], 1, -1);
      const Value each =
          Broadcast(Reshape(Value{&b_, partial}, in_runs(blocks * run, {})),
                    in_runs(blocks * run, span), Complement(totals.rank() + 1, {within.dim}));
      const Op spread = Reshape(each, in_runs(blocks * run * span, {})).op;
      if (spread == nullptr) return x;
      const Value term = {&b_, across_.Take(b_, spread, 0, x->dims()[dim])};
      sum = span == 1 ? term : term + sum;
      count = blocks;
    }
    return sum.op;
  }

  // Combines each block with the running total of the blocks before it.
  Ops Carry(const Ops& partial, const Ops& running) const {
    if (!b_.status().ok()) return partial;
    const Dims& dims = partial[0]->dims();
    const Ops carry = Each(running, [&](Op y, Op init) {
      Op earlier = across_.Pad(b_, across_.Take(b_, y, 0, dims[across_.dim] - 1), init, 1, 0);
      return b_.Broadcast(earlier, dims, Complement(std::ssize(dims), {across_.dim + 1}));
    });
    return Combine(carry, partial);
  }

  // With the totals summed in order, a block starts from exactly where the one before it ends. Many
  // totals are summed in f64, or they would drift.
  Op CarrySums(Op partial, Op totals) const {
    if (!b_.status().ok()) return partial;
    const ElementType type = partial->type(), wide = ElementType::kF64;
    if (type != ElementType::kF32 || totals->dims()[across_.dim] <= kBlockLength)
      return Carry({partial}, InOrder({totals}))[0];
    const Splitter in_f64(b_, MakeCombiner(partial->parent().module(), Opcode::kAdd, wide),
                          {b_.Convert(inits_[0], wide)}, across_);
    return b_.Convert(in_f64.CarrySums(b_.Convert(partial, wide), b_.Convert(totals, wide)), type);
  }

  // The loop overwrites the arrays, one contiguous slice after another.
  Ops ByLoop(const Ops& x) const {
    using formula::Values;
    const Dims dims = x[0]->dims();
    const int64_t count = std::ssize(x), length = dims[across_.dim];
    const Dims order = Join(Dims{across_.dim}, Complement(std::ssize(dims), {across_.dim}));
    Dims slice_dims = Pick(dims, order);
    slice_dims[0] = 1;
    const Ops state = Join(Each(x, [&](Op y, Op) { return b_.Transpose(y, order); }),
                           Each(x, [&](Op, Op init) { return b_.Repeat(init, slice_dims); }));
    const auto step = [&](formula::Value trip, const Values& before) {
      const formula::Value at = across_.is_reverse ? (length - 1) - trip : trip;
      Values arrays(before.begin(), before.begin() + count), slices;
      const Values running(before.begin() + count, before.end());
      for (formula::Value array : arrays) slices.push_back(DynamicSlice(array, 0, at, 1));
      Rewriter body(trip.op->parent(), {});
      const Values next = formula::ValuesOf(
          *trip.builder,
          Splitter(body, combiner_, {}, across_).Combine(OpsOf(running), OpsOf(slices)));
      for (int64_t i = 0; i < count; ++i) arrays[i] = DynamicUpdateSlice(arrays[i], next[i], 0, at);
      return Join(arrays, next);
    };
    const formula::Value size = {&b_, across_.SizeOf(x[0])};
    const Values initial = formula::ValuesOf(b_, state);
    Ops results = OpsOf(size.op != nullptr ? dynamic::Repeat(Min(size, length), initial, step)
                                           : formula::ForLoop(length, initial, step));
    results.resize(count);
    return Each(results, [&](Op y, Op) { return b_.Transpose(y, InversePermutation(order)); });
  }

  Ops Each(Ops arrays, const std::function<Op(Op array, Op init)>& change) const {
    for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = change(arrays[i], inits_[i]);
    return arrays;
  }

  Ops Combine(const Ops& earlier, const Ops& later) const {
    return ApplyToArrays(b_, *combiner_,
                         across_.is_reverse ? Join(later, earlier) : Join(earlier, later));
  }

  Ops Apply(const Scan& scan, const Dims& dims, const Ops& arrays) const {
    Op all = b_.ReduceWindow(arrays, inits_, scan.WindowFor(dims), combiner_);
    int64_t i = 0;
    return Each(arrays,
                [&](Op, Op) { return arrays.size() == 1 ? all : b_.GetTupleElement(all, i++); });
  }

  Rewriter& b_;
  HloComputation* combiner_;
  Ops inits_;
  Scan across_;
};

// A short scan of the last dimension. As a window, each step would load a shifted vector; so it
// takes in one element, in the lanes that it counts for. The order stays that of the window.
Op OneElementEachStep(Rewriter& b, const HloInstruction& reduce, bool is_reverse) {
  const Dims& dims = reduce.dims();
  const int64_t last = std::ssize(dims) - 1;
  const Dims pairs = Join(dims, Dims{dims[last]});
  const Shape square(ElementType::kS32, {dims[last], dims[last]});
  Op counts = b.Compare(b.Iota(square, 0), b.Iota(square, 1),
                        {is_reverse ? Comparison::kGe : Comparison::kLe});
  Op terms = b.Select(b.Broadcast(counts, pairs, {last, last + 1}),
                      b.Broadcast(reduce.operand(0), pairs, Sequence(0, last + 1)),
                      b.Repeat(b.Constant(*IdentityOf(*reduce.callee())), pairs));
  Window window(pairs.size());
  window[last].size = dims[last];
  return b.Reshape(b.ReduceWindow({terms}, {reduce.operand(1)}, window, reduce.callee()), dims);
}

Op SplitIntoBlocks(bool in_parallel, Rewriter& b, HloInstruction& reduce) {
  const auto middle = reduce.operands().begin() + reduce.operand_count() / 2;
  const Ops arrays(reduce.operands().begin(), middle);
  const std::optional<Scan> scan = AsScan(reduce);
  if (!scan || arrays[0]->shape().rank() == kMaxRank ||
      !MayRegroup(*reduce.callee(), reduce.operands().back()))
    return nullptr;
  const int64_t length = arrays[0]->dims()[scan->dim];
  const bool adds = AddsFloats(*reduce.callee()),
             in_order = adds || MultipliesFloats(*reduce.callee());
  if (!in_order && length <= kShortScan) return nullptr;
  if (Op widened = b.strict() ? nullptr : WidenSum(b, &reduce)) return widened;
  const bool has_steps = scan->dim + 1 == arrays[0]->shape().rank() && IdentityOf(*reduce.callee());
  if (length <= kBlockLength && (in_order ? !scan->is_reverse : has_steps))
    return has_steps ? OneElementEachStep(b, reduce, scan->is_reverse) : nullptr;

  const Splitter splitter(b, reduce.callee(), Ops(middle, reduce.operands().end()), *scan);
  const int64_t longest_unsplit = adds || has_steps ? kBlockLength : kLongestUnsplit;
  const bool splits = (adds || !in_order) && length > longest_unsplit;
  Ops results = splits     ? splitter.ByBlocks(arrays, in_parallel)
                : in_order ? splitter.InOrder(arrays)
                           : splitter.ByDoubling(arrays);
  for (int64_t i = 0; i < std::ssize(arrays); ++i) {
    if (!IsSeparateSum(*reduce.callee(), i) || SplatValue(middle[i]) != 0) continue;
    HloComputation* add = MakeCombiner(reduce.parent().module(), Opcode::kAdd, arrays[i]->type());
    results[i] = b.ReduceWindow({arrays[i]}, {middle[i]}, scan->WindowFor(arrays[i]->dims()), add);
  }
  return reduce.shape().is_tuple() ? b.Tuple(results) : results[0];
}

// Whether taking an element in twice changes nothing.
bool IsIdempotent(const HloComputation& combiner) {
  const std::optional<Opcode> opcode = CombinerOpcode(combiner);
  return opcode == Opcode::kMaximum || opcode == Opcode::kMinimum || opcode == Opcode::kAnd ||
         opcode == Opcode::kOr;
}

// A wide moving maximum is the maximum of a few narrow ones, which may overlap. Those that it takes
// are spread evenly from its start, and one more ends where it does.
Op SplitWideWindow(Rewriter& b, HloInstruction& reduce) {
  const Window& window = reduce.attrs<WindowAttrs>().window;
  if (!IsIdempotent(*reduce.callee()) || AsScan(reduce)) return nullptr;
  const auto wide = std::ranges::find_if(window, [](const WindowDim& dim) {
    return dim.size >= kWideWindow && dim.stride == 1 && dim.base_dilation == 1;
  });
  if (wide == window.end()) return nullptr;
  const int64_t dim = wide - window.begin(), narrow = CeilDiv(wide->size, kWindowsJoined);
  // Narrow windows are found at every place, which few results would not repay.
  if (reduce.dims()[dim] < kWideWindow * wide->window_dilation) return nullptr;
  Window first = window;
  first[dim].size = narrow;
  Op parts = b.ReduceWindow({reduce.operand(0)}, {reduce.operand(1)}, first, reduce.callee());
  Op joined = nullptr;
  for (int64_t start = 0; parts != nullptr && start < wide->size; start += narrow) {
    SliceAttrs slice = WholeSlice(reduce.dims());
    slice.starts[dim] = std::min(start, wide->size - narrow) * wide->window_dilation;
    slice.limits[dim] += slice.starts[dim];
    Op part = b.Slice(parts, slice);
    joined = joined == nullptr ? part : b.Make(*CombinerOpcode(*reduce.callee()), {joined, part});
  }
  return joined;
}

Rules ScanRules(bool in_parallel) {
  return {{Opcode::kReduceWindow, std::bind_front(SplitIntoBlocks, in_parallel)},
          {Opcode::kReduceWindow, SplitWideWindow}};
}

}  // namespace

absl::StatusOr<bool> BlockScans(HloModule& module, const PassOptions& options) {
  return ApplyRules(ScanRules(false), Computations(module), options);
}

absl::StatusOr<bool> BlockScansInParallel(HloModule& module, const PassOptions& options) {
  return ApplyRules(ScanRules(true), Computations(module), options);
}

}  // namespace kiln
