// The passes that put ops in the forms that kernels take, before they are fused.
#ifndef KILN_CPU_PASSES_LOWER_H_
#define KILN_CPU_PASSES_LOWER_H_

#include "cpu/machine.h"
#include "kiln/pass.h"
#include "passes/weights/quantize.h"

namespace kiln::cpu {

// Puts each dot and convolution in the form that kernels take, and decides its `depth_group` and
// whether it is `tiled`. A long depth with few results is first split into parts for threads.
// It packs the weights that are made from narrow codes.
//
// Ensures: its operands and result have one type, of 32 or 64 bits, unless it is grouped; a dot's
//          right operand is its weight, or the side that gives the last dimension of what is done
//          with it; and a tiled convolution has no padding or base dilation.
absl::StatusOr<bool> LowerContractions(HloModule& module, const Machine& machine,
                                       const Narrowing& narrowing, const PassOptions& options);

// Stores the constant right operand of each tiled contraction in panels one cache line wide, in the
// order that tiles read it. The operand becomes a view that undoes the packing, so the module keeps
// its meaning and kernels find the panels through ordinary index maps.
//
// A stack of constants that a loop takes layers from is packed layer by layer. An operand that is
// no constant, but the same in each trip of a loop, is packed once before the loop. One whose
// depth is grouped is always packed, with each group together.
//
// Requires: contractions are lowered.
// Ensures:  those contractions say `packed`.
absl::StatusOr<bool> PackWeights(HloModule& module, const PassOptions& options);

// SplitLongReductions, at the lengths that suit a core.
absl::StatusOr<bool> LowerReductions(HloModule& module, const PassOptions& options);

// Turns a sort by keys, or a topk, into the steps of cpu/routines/sort/sort.h where that gains: so
// that threads share a long row, lanes run across short rows, no iota is stored, and only the
// arrays and places that something reads are filled.
absl::StatusOr<bool> LowerSorts(HloModule& module, const PassOptions& options);

// An update that is computed from the array it goes into, as a stencil's is, must be stored and
// then copied. Where it covers most of the array, at a constant place, this concatenates it with
// the array's edges instead, so that one kernel writes a new array.
//
// It also gives a scatter batches for threads to share, where that keeps its result.
absl::StatusOr<bool> LowerLargeUpdates(HloModule& module, const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_LOWER_H_
