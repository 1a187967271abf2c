// Proves a memory plan right, without any of the analyses that made it.
#ifndef KILN_BUFFERS_CHECKER_H_
#define KILN_BUFFERS_CHECKER_H_

#include "absl/status/status.h"
#include "kiln/memory_plan.h"

namespace kiln {

// Replays the schedules over byte ranges. It checks that each read finds its value, on every path
// and in every iteration; that each op overlaps only the operands it may; that callees take and
// leave their values where the caller has them; and that no write goes outside the arena and the
// results. An error names the instruction.
absl::Status CheckPlan(const HloModule& module, const MemoryPlan& plan);

}  // namespace kiln

#endif  // KILN_BUFFERS_CHECKER_H_
