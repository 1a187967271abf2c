#ifndef KILN_CPU_PASSES_REDUCTIONS_H_
#define KILN_CPU_PASSES_REDUCTIONS_H_

#include "kiln/builder.h"
#include "kiln/pass.h"

namespace kiln::cpu {

// Splits each long reduce in two, so that threads can share the first part and no float sum runs
// long enough to drift. Unless numerics are strict, sums and products of 16-bit floats move to f32.
absl::StatusOr<bool> LowerReductions(HloModule& module, const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_REDUCTIONS_H_
