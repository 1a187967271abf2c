// The contract of each pass that every backend gets, a file to each. The expansions are in
// expand/expand.h, and common.cc has the order.
#ifndef KILN_PASSES_PASSES_H_
#define KILN_PASSES_PASSES_H_

#include "kiln/pass.h"

namespace kiln {

// Forgets the schedules, control edges and tilings that a module came with. They cannot change its
// results, and later passes may assume that there are none. An edge between side effects is
// refused.
absl::StatusOr<bool> DropOrdering(HloModule& module, const PassOptions& options);

// Holds each array with a dynamic dimension at its bound, beside a scalar with its run-time size,
// and masks the padding wherever it could reach a result. Refuses the ops for which it cannot.
//
// Each dynamic dimension of the entry's parameters adds an s32 parameter after the others. If the
// result has dynamic dimensions, it becomes (result, an s32 for each), and its padding is zero.
// Every size that is given gets a check against its bound.
//
// Requires: no schedules or control edges.
// Ensures:  no dynamic dimension, set-dimension-size, get-dimension-size or dynamic-reshape.
absl::StatusOr<bool> PadDynamicShapes(HloModule& module, const PassOptions& options);

// Replaces each call and fusion by the body of its callee.
//
// Ensures: no fusion is left. A call is left only where copying its callee to every caller would
//          make the program many times larger.
absl::StatusOr<bool> InlineCalls(HloModule& module, const PassOptions& options);

// Computes a short permutation from getrf's pivots elementwise, where JAX has a loop that gathers
// and scatters one element at a time.
//
// Requires: calls are inlined, and the loop is not yet simplified.
absl::StatusOr<bool> UnrollPivotLoops(HloModule& module, const PassOptions& options);

// Turns LAPACK's potrf, getrf and trsm on tiny matrices into ops, which fuse with their neighbours.
// It leaves an ill-formed call for the backend to report.
//
// Requires: custom calls still have their layouts.
absl::StatusOr<bool> InlineSmallLapackCalls(HloModule& module, const PassOptions& options);

// Replaces the layouts of custom calls with transposes around them. The callee sees the dimensions
// and the bytes that it saw before, and keeps its in-place pairs. The calls that stand for ordinary
// ops are left, since their meaning does not depend on layouts.
//
// Requires: complex arrays are not yet expanded.
absl::StatusOr<bool> LowerCustomCallLayouts(HloModule& module, const PassOptions& options);

// Gives every convolution a result with its features last, and such an input if that is an
// activation. The transposes that restore the old order are carried through the ops that follow
// until they meet the next convolution, so a channels-first network runs channels-last throughout.
//
// Requires: no dynamic dimensions. The simplifier is to clear up the transposes of broadcasts.
absl::StatusOr<bool> MoveChannelsLast(HloModule& module, const PassOptions& options);

// Makes cumulative sums, products and extrema take linear time. They arrive as a reduce-window as
// long as the dimension; a long one becomes scans of short blocks and a scan of the blocks' totals.
// A wide moving extremum is likewise made of narrower ones.
//
// Ensures: a running sum of floats that are not negative never falls, and does not move at a zero;
//          a running product of floats is that of a plain loop.
absl::StatusOr<bool> BlockScans(HloModule& module, const PassOptions& options);

// Applies algebraic identities. Each holds for NaN, infinities, signed zeros and wrapping integers;
// the few that round differently are off under strict numerics.
//
// Ensures: a module in canonical form stays in it.
absl::StatusOr<bool> Simplify(HloModule& module, const PassOptions& options);

// Applies just one of them: an element of a tuple is read from where it was made.
absl::StatusOr<bool> SimplifyTuples(HloModule& module, const PassOptions& options);

// Merges the instructions of a computation that apply the same op to the same operands. Callees
// count as the same if their bodies are. Side effects are never merged.
absl::StatusOr<bool> MergeCommonSubexpressions(HloModule& module, const PassOptions& options);

// Gives fusions with equal bodies one body, so that their kernel is compiled once.
absl::StatusOr<bool> ShareFusionBodies(HloModule& module, const PassOptions& options);

// Computes at compile time what depends only on constants, where the result is small or no larger
// than the constants that it makes unnecessary, within a budget of work. Broadcasts, iotas and
// index arithmetic on them stay as they are, and a constant whose elements are all equal becomes a
// broadcast.
absl::StatusOr<bool> FoldConstants(HloModule& module, const PassOptions& options);

// A vmap of a loop computes its predicate in the condition, and again in the body to keep the state
// of the instances that are done. If the two were rounded differently, the loop might never end.
// This computes it once in each trip, and carries it in the state.
//
// Requires: tuples are simplified, and nothing else is.
// Ensures:  if an instance's predicate reads no other instance, it is and-ed with its last value.
absl::StatusOr<bool> CarryPredicates(HloModule& module, const PassOptions& options);

// Drops the elements of loop state, and of conditionals' operands and results, that nothing needs.
// A result that is only an operand handed through is read from that operand instead.
absl::StatusOr<bool> PruneControlFlow(HloModule& module, const PassOptions& options);

// Moves constants, iotas and broadcasts into the loops that carry them unchanged and the branches
// that take them. There they can be folded, packed and fused, and a broadcast takes no memory.
absl::StatusOr<bool> SinkConstants(HloModule& module, const PassOptions& options);

// Removes the instructions and computations that neither the result nor a side effect needs,
// and the checks that are known to hold.
absl::StatusOr<bool> RemoveDeadCode(HloModule& module, const PassOptions& options);

// Folds the constant per-channel scales and shifts that follow an f32 or f64 dot or convolution
// into its constant weights and one bias: (conv(x, w) - mean) * scale + beta => conv(x, w') + bias.
// The new weights and bias must be finite. It does nothing under strict numerics.
absl::StatusOr<bool> FoldScales(HloModule& module, const PassOptions& options);

// Finds dot(softmax(scores), values) where a known mask, such as a causal or a sliding one, sets
// scores to -1e9 or below. Cuts the queries into a few chunks, and gives each only the range of
// keys that it keeps. Does nothing under strict numerics.
absl::StatusOr<bool> SkipMaskedKeys(HloModule& module, const PassOptions& options);

// Writes as mask ops the selects that keep the first so many elements of an array, so that the rest
// are not computed. Unless numerics are strict, it also ends attention at the last key that a mask
// of the call's keeps.
absl::StatusOr<bool> MasksToSizes(HloModule& module, const PassOptions& options);

// Finds the masked dense product that JAX writes for a ragged dot, and multiplies each row by the
// matrix of its own group alone. It adds running sums, for BlockScans.
absl::StatusOr<bool> UnmaskGroupedProducts(HloModule& module, const PassOptions& options);

// The gradient of a slice or a lookup is an array that is zero but for a few elements. Where
// several are summed, in a row or over the trips of a loop, this adds only those elements, in
// place. The result has the same bits.
absl::StatusOr<bool> AccumulateInPlace(HloModule& module, const PassOptions& options);

// Does all the trips of a counted loop at once, if it sweeps along vectors an element at a time and
// what it carries regroups exactly. An extremum of sums does so unless they wrap, and for that case
// the loop stays. The result has the same bits. It does nothing under a memory limit.
//
// Ensures: the cumulative ops that it adds still need BlockScans.
absl::StatusOr<bool> VectoriseLoops(HloModule& module, const PassOptions& options);

// A scan that stacks each row of an input with a few windows replaced, as layers do with their
// caches, becomes a loop that updates that input.
absl::StatusOr<bool> UpdateScannedRows(HloModule& module, const PassOptions& options);

// A recurrent layer multiplies the input of each trip, a few rows, by the same weights. This does
// so for all trips in one product before the loop, which reads the weights once. It does nothing
// under a memory limit.
//
// Requires: invariants are hoisted.
absl::StatusOr<bool> BatchTrips(HloModule& module, const PassOptions& options);

// Turns an f32 or f64 product whose one use is an add or subtract into a multiply-add. Deciding
// this before fusion gives a value the same bits wherever it is recomputed. It does nothing under
// strict numerics, or in computations that are applied to scalars.
absl::StatusOr<bool> ContractMultiplyAdd(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_PASSES_H_
