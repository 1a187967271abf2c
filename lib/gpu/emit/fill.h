// The kernels that store a fused expression, element by element.
#ifndef KILN_GPU_EMIT_FILL_H_
#define KILN_GPU_EMIT_FILL_H_

#include <functional>

#include "gpu/box.h"
#include "gpu/emit/team.h"

namespace kiln::gpu {

// A box of a value's elements, and where they go in each of the team's results.
struct Fill : Box {
  const HloInstruction& value;
  std::function<Affine(const Index&)> offset;

  // Evaluates these elements, and then stores them.
  void Store(Team& team, const std::vector<Index>& indices) const;
};

// The op whose elements a fusion goes through: its root, or an update's new values.
const HloInstruction& FilledValue(const HloInstruction& fusion);
// A box of those, for a team that is bound to the fusion, which is no scatter.
Fill FillOf(Team& team, const HloInstruction& fusion, const Box& box);

// The BlockFor the threads that a grid has work for.
int ThreadsToFill(const HloInstruction& value);

// Whichever of the next two suits it, or else a thread for each few elements.
void EmitFill(Team& team, const Fill& fill);

// A group of threads for each of the value's Rows. It shares out the terms of their reductions,
// combines its sums through shuffles and shared memory, and then shares out the row's elements.
// Returns false, having done nothing, if it has no such reduction.
bool FillByGroups(Team& team, const Fill& fill);

// Square tiles, whose transposed operands go through shared memory so that loads and stores are
// both coalesced. Returns false, having done nothing, if the value has no such operand.
bool FillByTiles(Team& team, const Fill& fill);

}  // namespace kiln::gpu

#endif  // KILN_GPU_EMIT_FILL_H_
