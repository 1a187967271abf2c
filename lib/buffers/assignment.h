// Gives every array of a scheduled module its bytes.
#ifndef KILN_BUFFERS_ASSIGNMENT_H_
#define KILN_BUFFERS_ASSIGNMENT_H_

#include "absl/container/flat_hash_map.h"
#include "buffers/sharing.h"
#include "kiln/memory_plan.h"

namespace kiln {

using ModuleSharing = absl::flat_hash_map<const HloComputation*, Sharing>;

// Fills in the slices, constants and buffers of `plan`, and its sizes. Callees run within their
// caller's step on one timeline, so a loop's temporaries are reused after it and branches share.
//
// Requires: `sharing` covers each control-flow computation, which has its copies and its schedule.
void AssignBuffers(const HloModule& module, const ModuleSharing& sharing, MemoryPlan& plan);

}  // namespace kiln

#endif  // KILN_BUFFERS_ASSIGNMENT_H_
