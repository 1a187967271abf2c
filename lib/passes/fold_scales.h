#ifndef KILN_PASSES_FOLD_SCALES_H_
#define KILN_PASSES_FOLD_SCALES_H_

#include "kiln/pass.h"

namespace kiln {

// Folds the constant per-channel scales and shifts that follow an f32 or f64 dot or convolution
// into its constant weights and one bias: (conv(x, w) - mean) * scale + beta => conv(x, w') + bias.
// The new weights and bias must be finite. It does nothing under strict numerics.
absl::StatusOr<bool> FoldScales(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_FOLD_SCALES_H_
