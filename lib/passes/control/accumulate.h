#ifndef KILN_PASSES_CONTROL_ACCUMULATE_H_
#define KILN_PASSES_CONTROL_ACCUMULATE_H_

#include "kiln/pass.h"

namespace kiln {

// The gradient of a loop that indexes an array adds, in each iteration, an array that is zero but
// for a few elements. This adds only those, in place, so that the loop takes linear time.
absl::StatusOr<bool> AccumulateInPlace(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_CONTROL_ACCUMULATE_H_
