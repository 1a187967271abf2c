#ifndef KILN_PASSES_CONTROL_HOIST_H_
#define KILN_PASSES_CONTROL_HOIST_H_

#include "kiln/builder.h"
#include "kiln/pass.h"

namespace kiln {

// Moves out of a loop's body the work that gives the same result on every trip, unless that result
// is much larger than what it is made from. Ops that only rearrange data stay with their users.
absl::StatusOr<bool> HoistInvariants(HloModule& module, const PassOptions& options);

// Moves these invariant instructions of its body to before a loop that VisitControlFlow visits, and
// replaces the loop.
void HoistOutOf(HloInstruction& loop, const Ops& hoisted);

}  // namespace kiln

#endif  // KILN_PASSES_CONTROL_HOIST_H_
