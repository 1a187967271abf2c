// Trades time for memory.
#ifndef KILN_BUFFERS_RECOMPUTE_H_
#define KILN_BUFFERS_RECOMPUTE_H_

#include <cstdint>

#include "kiln/memory_plan.h"

namespace kiln {

// Finds results of loop and row kernels that only wait in the arena while it is at its peak, and
// has them computed again for their later readers: those that free the most first, until about
// `bytes` are freed. Returns whether it changed the module, which must then be planned again.
bool RecomputeAcrossPeak(HloModule& module, const MemoryPlan& plan, int64_t bytes);

}  // namespace kiln

#endif  // KILN_BUFFERS_RECOMPUTE_H_
