// Says by name what a GPU cannot run.
#ifndef KILN_GPU_PASSES_REFUSALS_H_
#define KILN_GPU_PASSES_REFUSALS_H_

#include "absl/status/status.h"
#include "kiln/module.h"

namespace kiln::gpu {

// Refuses symbolic shapes, and every custom call but a check.
absl::Status CheckSupported(const HloModule& module);

}  // namespace kiln::gpu

#endif  // KILN_GPU_PASSES_REFUSALS_H_
