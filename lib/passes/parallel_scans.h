// BlockScans, for a machine on which a long loop of single steps takes too long.
#ifndef KILN_PASSES_PARALLEL_SCANS_H_
#define KILN_PASSES_PARALLEL_SCANS_H_

#include "kiln/pass.h"

namespace kiln {

// Keeps the promises of BlockScans, but a running sum of floats has no loop: each element takes one
// more addition for each level of blocks.
absl::StatusOr<bool> BlockScansInParallel(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_PARALLEL_SCANS_H_
