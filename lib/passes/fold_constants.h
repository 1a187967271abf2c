#ifndef KILN_PASSES_FOLD_CONSTANTS_H_
#define KILN_PASSES_FOLD_CONSTANTS_H_

#include "kiln/instruction.h"
#include "kiln/pass.h"

namespace kiln {

// Computes at compile time what depends only on constants, where the result is small or no larger
// than the constants that it makes unnecessary, within a budget of work. Broadcasts, iotas and
// index arithmetic on them stay as they are, and a constant whose elements are all equal becomes a
// broadcast.
absl::StatusOr<bool> FoldConstants(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_FOLD_CONSTANTS_H_
