// Scatter. Each element of the result takes its updates in the order of their indices, or in an
// order that makes no difference.
#ifndef KILN_GPU_EMIT_SCATTER_H_
#define KILN_GPU_EMIT_SCATTER_H_

#include <optional>

#include "gpu/box.h"
#include "gpu/emit/launches.h"

namespace kiln::gpu {

// `scatter` is a fusion's root.
void EmitScatter(Launches& launches, const HloInstruction& scatter);

// The form that needs no launch of its own, and no barrier: updates that might meet fall to one
// thread, which applies them in order. The team is bound to the scatter's fusion.
//
// Only a box of the updates is applied. It may cut batching dimensions, and the dimensions of a
// window that no index moves.
void ScatterInTeam(Team& team, const HloInstruction& scatter, const Box& box);
// How many updates each thread of that form applies in turn.
int64_t UpdatesInTurn(const HloInstruction& scatter);
// For a dimension of the updates that a box may cut, and that spans one of the result's: that one.
std::optional<int64_t> SpannedDim(const HloInstruction& scatter, int64_t dim);
// Where the indices have one number of the start of the update at `at`.
Index IndicesAt(const HloInstruction& scatter, const Index& at, const Affine& component);

}  // namespace kiln::gpu

#endif  // KILN_GPU_EMIT_SCATTER_H_
