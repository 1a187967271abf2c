// The passes that every backend gets, and the order that they run in.
#ifndef KILN_PASSES_COMMON_H_
#define KILN_PASSES_COMMON_H_

#include <vector>

#include "passes/pipeline.h"
#include "passes/weights/quantize.h"

namespace kiln {

// For backends to run between their own.
extern const Pass kCse, kSimplifyTuples;
// Makes canonical, and simplifies, what a backend's pass has written with any ops.
Step ExpandAgain();

// The place of a backend's pass that runs wherever the common one of its name would.
inline constexpr char kInsteadOfCommon[] = "instead";

// The group "default", of two groups that each take any verified module. "optimise" leaves it
// canonical. "backend" makes it so if it must, and ends with the backend's own passes.
absl::StatusOr<Step> WholePipeline(const Pipeline& backend, const std::vector<Pass>& users = {},
                                   const Narrowing& narrowing = {});

}  // namespace kiln

#endif  // KILN_PASSES_COMMON_H_
