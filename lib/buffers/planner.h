// Decides the order in which a module runs and where each of its arrays lives.
#ifndef KILN_BUFFERS_PLANNER_H_
#define KILN_BUFFERS_PLANNER_H_

#include "absl/status/statusor.h"
#include "kiln/memory_plan.h"

namespace kiln {

// Inserts the copies that the module needs, schedules it, assigns its buffers and checks the plan.
// Buffer donors that find a result become aliases in the module's config.
//
// Requires: outside fusions there are only parameter, constant, tuple, get-tuple-element, bitcast,
//           copy, fusion, custom-call, while, conditional, call, after-all, and slices that have
//           a ContiguousOffset, which become views. Fusions, bitcasts and custom calls take arrays.
absl::StatusOr<MemoryPlan> PlanMemory(HloModule& module);

// Plans the module again, with cheap values computed twice, until its arena is within `limit`. If
// that fails, the plan that it returns is over the limit.
absl::StatusOr<MemoryPlan> FitMemory(HloModule& module, MemoryPlan plan, int64_t limit);

}  // namespace kiln

#endif  // KILN_BUFFERS_PLANNER_H_
