// Reductions that are too long for one task.
#ifndef KILN_PASSES_LONG_REDUCTIONS_H_
#define KILN_PASSES_LONG_REDUCTIONS_H_

#include <functional>

#include "kiln/instruction.h"
#include "kiln/pass.h"

namespace kiln {

// The most terms that a backend wants in one result. Neighbouring terms are `stride` elements
// apart.
using LongestReduction = std::function<int64_t(const HloInstruction& reduce, int64_t stride)>;

// Splits each longer reduce in two, so that threads can share the first part and no float sum runs
// long enough to drift. Unless numerics are strict, sums and products of 16-bit floats move to f32.
absl::StatusOr<bool> SplitLongReductions(HloModule& module, const PassOptions& options,
                                         const LongestReduction& longest);

}  // namespace kiln

#endif  // KILN_PASSES_LONG_REDUCTIONS_H_
