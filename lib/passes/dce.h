#ifndef KILN_PASSES_DCE_H_
#define KILN_PASSES_DCE_H_

#include "kiln/pass.h"

namespace kiln {

// Removes the instructions and computations that neither the result nor a side effect needs,
// and the checks that are known to hold.
absl::StatusOr<bool> RemoveDeadCode(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_DCE_H_
