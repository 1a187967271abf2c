// The passes that every backend gets, and the order that they run in.
#ifndef KILN_PASSES_COMMON_H_
#define KILN_PASSES_COMMON_H_

#include <vector>

#include "passes/pipeline.h"

namespace kiln {

// For backends to run between their own.
extern const Pass kCse, kSimplifyTuples;

// The group "default", of two groups. "optimise" takes any verified module and leaves it canonical;
// unless `optimises`, it does no more than that, and holds none of the user's passes. "backend"
// goes on from there, and ends with the backend's own passes.
absl::StatusOr<Step> WholePipeline(const Pipeline& backend, const std::vector<Pass>& users = {},
                                   bool optimises = true);

}  // namespace kiln

#endif  // KILN_PASSES_COMMON_H_
