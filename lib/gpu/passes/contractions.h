#ifndef KILN_GPU_PASSES_CONTRACTIONS_H_
#define KILN_GPU_PASSES_CONTRACTIONS_H_

#include "kiln/pass.h"
#include "passes/weights/quantize.h"

namespace kiln::gpu {

// Decides whether each dot and convolution is `tiled`, and on which units. A long depth with few
// results is first split into parts that fill the machine.
//
// Ensures: the generator can evaluate it. Its result has 32 or 64 bits, and its operands have that
//          type or, if it is tiled, the FactorsOf tensor cores. A tiled convolution has no padding
//          or base dilation.
absl::StatusOr<bool> LowerContractions(const Narrowing& narrowing, HloModule& module,
                                       const PassOptions& options);

}  // namespace kiln::gpu

#endif  // KILN_GPU_PASSES_CONTRACTIONS_H_
