#ifndef KILN_PASSES_CSE_H_
#define KILN_PASSES_CSE_H_

#include "kiln/pass.h"

namespace kiln {

// Merges the instructions of a computation that apply the same op to the same operands. Callees
// count as the same if their bodies are. Side effects are never merged.
absl::StatusOr<bool> MergeCommonSubexpressions(HloModule& module, const PassOptions& options);

// Gives fusions with equal bodies one body, so that their kernel is compiled once.
absl::StatusOr<bool> ShareFusionBodies(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_CSE_H_
