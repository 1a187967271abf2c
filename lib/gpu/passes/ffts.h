// Writes FFTs as small dots.
#ifndef KILN_GPU_PASSES_FFTS_H_
#define KILN_GPU_PASSES_FFTS_H_

#include "kiln/pass.h"

namespace kiln::gpu {

// Each stage is a product with a short DFT's matrix and an elementwise product with twiddles.
//
// Ensures: no fft is left.
absl::StatusOr<bool> LowerFfts(HloModule& module, const PassOptions& options);

}  // namespace kiln::gpu

#endif  // KILN_GPU_PASSES_FFTS_H_
