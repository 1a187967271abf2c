// A vmap of a loop whose trips differ runs while any instance has another, and keeps the state of
// the rest as it is. Each instance can then stop by itself.
#ifndef KILN_GPU_REGIONS_FINISHED_H_
#define KILN_GPU_REGIONS_FINISHED_H_

#include "kiln/instruction.h"

namespace kiln::gpu {

// If the fusion asks whether any of `count` predicates holds, those.
const HloInstruction* AskedOfAll(const HloInstruction& fusion, int64_t count);

// Whether the body of a loop with such a condition leaves alone the state of an instance whose
// predicate is false, as CarryPredicates leaves it. `run_bytes` has that of the Part of each leaf
// of the state.
bool KeepsFinishedInstances(const HloInstruction& loop, int64_t count, const Dims& run_bytes);

}  // namespace kiln::gpu

#endif  // KILN_GPU_REGIONS_FINISHED_H_
