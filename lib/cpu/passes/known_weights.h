// Working on weights at compile time, after constant folding has had its turn.
#ifndef KILN_CPU_PASSES_KNOWN_WEIGHTS_H_
#define KILN_CPU_PASSES_KNOWN_WEIGHTS_H_

#include "absl/status/statusor.h"
#include "kiln/builder.h"

namespace kiln::cpu {

// Whether it is made from a constant, or from one of the layers that a loop takes from a stack.
bool IsKnown(Op weight);

// Replaces the chain of first operands from a known weight to `value` by its value, or by a slice
// of its values for all layers. The other operands of a pad or a reduce on the way are zeros.
absl::StatusOr<Op> Precompute(Builder& b, Op value);

// Removes `op` and what only it used, at once, so that the old weights do not pile up.
void RemoveIfUnused(Op op);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_KNOWN_WEIGHTS_H_
