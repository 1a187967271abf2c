// The one kernel for tiled dots and convolutions.
#ifndef KILN_GPU_EMIT_CONTRACTION_EMIT_H_
#define KILN_GPU_EMIT_CONTRACTION_EMIT_H_

#include "gpu/emit/launches.h"

namespace kiln::gpu {

// A block takes a tile of the result through the depth. While it multiplies one pair of panels, its
// threads evaluate the next from the operands' producers. The epilogue is in the stores.
void EmitContraction(Launches& launches, const HloInstruction& fusion);

}  // namespace kiln::gpu

#endif  // KILN_GPU_EMIT_CONTRACTION_EMIT_H_
