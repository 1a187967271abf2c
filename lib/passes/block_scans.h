#ifndef KILN_PASSES_BLOCK_SCANS_H_
#define KILN_PASSES_BLOCK_SCANS_H_

#include "kiln/pass.h"

namespace kiln {

// Makes cumulative sums, products and extrema take linear time. They arrive as a reduce-window as
// long as the dimension; a long one becomes scans of short blocks and a scan of the blocks' totals.
//
// Ensures: a running sum of floats that are not negative never falls, and does not move at a zero;
//          a running product of floats is that of a plain loop.
absl::StatusOr<bool> BlockScans(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_BLOCK_SCANS_H_
