// Says by name what a GPU cannot run.
#ifndef KILN_GPU_PASSES_REFUSALS_H_
#define KILN_GPU_PASSES_REFUSALS_H_

#include "kiln/pass.h"

namespace kiln::gpu {

// Refuses symbolic shapes, and every custom call but a check. It changes nothing.
absl::StatusOr<bool> RefuseUnsupported(HloModule& module, const PassOptions& options);

}  // namespace kiln::gpu

#endif  // KILN_GPU_PASSES_REFUSALS_H_
