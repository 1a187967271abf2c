// How much code a fusion becomes.
#ifndef KILN_GPU_CODE_SIZE_H_
#define KILN_GPU_CODE_SIZE_H_

#include "kiln/computation.h"

namespace kiln::gpu {

// The ops in its code, with a math function as several.
int64_t OpsIn(const HloComputation& computation);
// At most how many a fusion has for one element, with its short reductions unrolled.
int64_t UnrolledOpsIn(const HloComputation& body);

}  // namespace kiln::gpu

#endif  // KILN_GPU_CODE_SIZE_H_
