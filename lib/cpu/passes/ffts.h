#ifndef KILN_CPU_PASSES_FFTS_H_
#define KILN_CPU_PASSES_FFTS_H_

#include "kiln/pass.h"

namespace kiln::cpu {

// Writes each fft as steps along one dimension (FftStep), with their tables as constants. The steps
// take and give the parts of complex arrays as their neighbours have them, interleaved or apart.
//
// Requires: the module is canonical.
// Ensures:  it has no fft.
absl::StatusOr<bool> LowerFfts(HloModule& module, const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_FFTS_H_
