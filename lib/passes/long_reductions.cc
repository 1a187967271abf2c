#include "passes/long_reductions.h"

#include <algorithm>

#include "analysis/call_graph.h"
#include "analysis/index_map.h"
#include "analysis/inner_limits.h"
#include "ir/combiner.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/formula.h"
#include "passes/masks.h"
#include "passes/match.h"

namespace kiln {
namespace {

// The largest divisor of `size` in the upper three quarters of `most`, or else `most`.
int64_t ChunkOf(int64_t size, int64_t most) {
  for (int64_t chunk = most; 4 * chunk > most; --chunk) {
    if (size % chunk == 0) return chunk;
  }
  return most;
}

// Reduces `count` runs of `chunk` positions along `dim`, from `start` on, and the reduced
// dimensions after `dim`.
Ops ReduceChunks(Builder& b, Op reduce, const Dims& later, int64_t dim, int64_t start,
                 int64_t count, int64_t chunk) {
  const int64_t arrays = reduce->operand_count() / 2;
  const Dims& dims = reduce->operand(0)->dims();
  SliceAttrs slice = {Dims(dims.size()), dims, Dims(dims.size(), 1)};
  slice.starts[dim] = start;
  slice.limits[dim] = start + count * chunk;
  Dims split = dims, reduced = {dim + 1};
  split[dim] = chunk;
  split.insert(split.begin() + dim, count);
  for (int64_t other : later) reduced.push_back(other + 1);

  const std::optional<Literal> identity = IdentityOf(*reduce->callee());
  Ops inputs, inits;
  for (int64_t i = 0; i < arrays; ++i) {
    Op x = reduce->operand(i);
    inputs.push_back(b.Reshape(count * chunk == dims[dim] ? x : b.Slice(x, slice), split));
    inits.push_back(identity ? b.Constant(*identity) : reduce->operand(arrays + i));
  }
  Op partial = b.Reduce(inputs, inits, reduced, reduce->callee());
  partial->set_source(reduce->source());
  if (arrays == 1) return {partial};
  Ops parts;
  for (int64_t i = 0; i < arrays; ++i) parts.push_back(b.GetTupleElement(partial, i));
  return parts;
}

// Leaves `reduce` with the partial results as its operands. Returns whether it was too long.
bool SplitOnce(Builder& b, Op reduce, const LongestReduction& longest_of) {
  const Dims dims = reduce->operand(0)->dims();
  Dims reduced = reduce->attrs<DimsAttrs>().dims;
  std::sort(reduced.begin(), reduced.end());
  if (reduced.empty()) return false;
  const int64_t stride = Product(Dims(dims.begin() + reduced.back() + 1, dims.end()));
  const int64_t longest = longest_of(*reduce, std::max<int64_t>(stride, 1));
  if (Product(InnerDims(*reduce)) <= longest) return false;

  const int64_t target = longest / 4;
  Dims later;
  while (Product(Pick(dims, later)) * dims[reduced.back()] <= target) {
    later.insert(later.begin(), reduced.back());
    reduced.pop_back();
  }
  const int64_t dim = reduced.back(), size = dims[dim];
  const int64_t chunk = ChunkOf(size, target / Product(Pick(dims, later)));
  Ops partials = ReduceChunks(b, reduce, later, dim, 0, size / chunk, chunk);
  if (const int64_t rest = size % chunk; rest != 0) {
    const Ops last = ReduceChunks(b, reduce, later, dim, size - rest, 1, rest);
    for (size_t i = 0; i < last.size(); ++i)
      partials[i] = b.Concatenate({partials[i], last[i]}, dim);
  }
  // The chunks past a mask's size need not be looked at.
  const Op mask = SkipConverts(reduce->operand(0));
  const std::optional<Literal> identity = IdentityOf(*reduce->callee());
  if (AffineContext context;
      identity && mask->is(Opcode::kMask) && mask->attrs<IndexAttrs>().index == dim &&
      FindInnerLimits(*reduce, context).ends.contains(std::ssize(reduced) - 1)) {
    const formula::Value count =
        (Min(formula::Value{&b, mask->operand(1)}, size) + (chunk - 1)) / chunk;
    partials[0] =
        b.Make(Opcode::kMask, {partials[0], count.op, b.Constant(*identity)}, IndexAttrs{dim});
  }
  for (size_t i = 0; i < partials.size(); ++i) reduce->SetOperand(i, partials[i]);
  reduce->mutable_attrs<DimsAttrs>().dims = reduced;
  return true;
}

}  // namespace

absl::StatusOr<bool> SplitLongReductions(HloModule& module, const PassOptions& options,
                                         const LongestReduction& longest) {
  bool changed = false;
  for (HloComputation* computation : ControlFlowComputations(module)) {
    Builder b(*computation);
    const int64_t before = computation->id_limit();
    for (Op op : computation->PostOrder()) {
      if (!op->is(Opcode::kReduce) && !op->is(Opcode::kReduceWindow)) continue;
      if (Op narrowed = options.strict_numerics ? nullptr : WidenSum(b, op)) {
        op->ReplaceAllUsesWith(narrowed);
        op = narrowed->operand(0);
      }
      while (op->is(Opcode::kReduce) && SplitOnce(b, op, longest)) {
      }
    }
    KILN_RETURN_IF_ERROR(b.status());
    changed |= computation->id_limit() != before;
    computation->RemoveDeadInstructions();
  }
  return changed;
}

}  // namespace kiln
