// Puts control flow and tuples into the one form that the rest of the planner handles.
#ifndef KILN_BUFFERS_NORMALIZE_H_
#define KILN_BUFFERS_NORMALIZE_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "kiln/computation.h"

namespace kiln {

// Refuses an op that computes outside a fusion or a custom call.
absl::Status CheckPlannable(const HloModule& module);

// How many instructions may be added to give each call site its own callees.
inline constexpr int64_t kMaxClonedInstructions = 1'000'000;

// Requires: what PlanMemory requires.
// Ensures:  each control-flow callee has one call site, so its arrays have one place;
//           there are no copies, and no use of state that a loop merely hands back;
//           each tuple that is returned or passed on is built by tuple ops that nothing else uses.
absl::Status NormalizeForPlanning(HloModule& module);

// An operand of an instruction or, with no holder, a computation's root.
struct Slot {
  HloInstruction* holder = nullptr;
  int64_t operand = 0;
};

// Where a normalised op takes each of its inputs, and a normalised computation each result leaf.
std::vector<Slot> InputSlots(HloInstruction& op);
std::vector<Slot> ResultSlots(const HloComputation& computation);

}  // namespace kiln

#endif  // KILN_BUFFERS_NORMALIZE_H_
