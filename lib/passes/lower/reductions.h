#ifndef KILN_PASSES_LOWER_REDUCTIONS_H_
#define KILN_PASSES_LOWER_REDUCTIONS_H_

#include "kiln/builder.h"
#include "passes/pass.h"

namespace kiln {

// Splits each long reduce in two, so that threads can share the first part and no float sum runs
// long enough to drift. Unless numerics are strict, sums and products of 16-bit floats move to f32.
absl::StatusOr<bool> LowerReductions(HloModule& module, const PassOptions& options);

// A reduce or reduce-window that adds or multiplies 16-bit floats, done in f32 and converted back.
// Null for any other.
Op WidenSum(Builder& b, Op reduce);

}  // namespace kiln

#endif  // KILN_PASSES_LOWER_REDUCTIONS_H_
