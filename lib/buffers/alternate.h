// Lets a loop that needs its old state while it makes the new one swap two buffers.
#ifndef KILN_BUFFERS_ALTERNATE_H_
#define KILN_BUFFERS_ALTERNATE_H_

#include "kiln/memory_plan.h"

namespace kiln {

// Finds the loops that, under `plan`, copy a large result home in each iteration. Before each it
// puts a loop that takes two steps at a time, there and back, for as long as two are left. That can
// be known only if the condition depends on small state alone, such as a counter.
//
// Returns whether it changed the module, which must then be planned again.
bool AlternateLoopBuffers(HloModule& module, const MemoryPlan& plan);

}  // namespace kiln

#endif  // KILN_BUFFERS_ALTERNATE_H_
