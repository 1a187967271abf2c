#ifndef KILN_PASSES_CONTROL_PRUNE_H_
#define KILN_PASSES_CONTROL_PRUNE_H_

#include "kiln/pass.h"

namespace kiln {

// Drops the elements of loop state, and of conditionals' operands and results, that nothing needs.
// A result that is only an operand handed through is read from that operand instead.
absl::StatusOr<bool> PruneControlFlow(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_CONTROL_PRUNE_H_
