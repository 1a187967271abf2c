#ifndef KILN_CPU_PASSES_PACK_WEIGHTS_H_
#define KILN_CPU_PASSES_PACK_WEIGHTS_H_

#include "kiln/pass.h"

namespace kiln::cpu {

// Stores the constant right operand of each tiled contraction in panels one cache line wide, in the
// order that tiles read it. The operand becomes a view that undoes the packing, so the module keeps
// its meaning and kernels find the panels through ordinary index maps.
//
// A stack of constants that a loop takes layers from is packed layer by layer. An operand that is
// no constant, but the same in each trip of a loop, is packed once before the loop. One whose
// depth is grouped is always packed, with each group together.
//
// Requires: contractions are lowered. Constant folding would undo this.
absl::StatusOr<bool> PackWeights(HloModule& module, const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_PACK_WEIGHTS_H_
