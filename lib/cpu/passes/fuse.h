// The passes that turn a module into kernels.
#ifndef KILN_CPU_PASSES_FUSE_H_
#define KILN_CPU_PASSES_FUSE_H_

#include "cpu/machine.h"
#include "kiln/instruction.h"
#include "kiln/pass.h"

namespace kiln::cpu {

// Fuses producers into their consumers, but never through an opt-barrier, which it removes.
//
// Requires: the module is canonical and its contractions are lowered.
// Ensures:  all computing is inside fusions, each with one root; updates declare `in_place`.
absl::StatusOr<bool> Fuse(HloModule& module, const Machine& machine);

// Where a long dimension comes before short trailing ones, as in [4096,3] or [1000,6,6], *turns*
// the array: stores it with the long dimension last, if the kernels around it are then cheaper.
absl::StatusOr<bool> ChooseLayouts(HloModule& module, const Machine& machine);

// Joins loop fusions that pass each other whole rows, as in a softmax, a norm or an optimiser's
// step, into one kernel that takes a block of rows through all of them. Then joins such kernels
// with the narrow dots around them, as in attention, in larger blocks.
absl::StatusOr<bool> FuseRows(HloModule& module, const Machine& machine);

// Fills in each fusion's `may_overwrite`, with its SafeOverwrites.
absl::StatusOr<bool> DeclareOverwrites(HloModule& module, const PassOptions& options);
std::vector<BufferPair> SafeOverwrites(const HloInstruction& fusion);

// Lets kernels read a dense argument and write a dense result where the caller has it, with no
// copy, if only its outermost dimension varies.
absl::StatusOr<bool> UseDenseArrays(HloModule& module, const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_FUSE_H_
