// Decides which values go to a GPU's memory and which are computed where they are used.
#ifndef KILN_GPU_PASSES_FUSE_H_
#define KILN_GPU_PASSES_FUSE_H_

#include "kiln/pass.h"

namespace kiln::gpu {

// Requires: every custom call is a check or a routine.
// Ensures:  all computing is in fusions, which say what they may overwrite. A long reduction is
//           computed once, by a group of threads that has a row of its kernel.
absl::StatusOr<bool> Fuse(HloModule& module, const PassOptions& options);

}  // namespace kiln::gpu

#endif  // KILN_GPU_PASSES_FUSE_H_
