#ifndef KILN_PASSES_CONTRACT_MULTIPLY_ADD_H_
#define KILN_PASSES_CONTRACT_MULTIPLY_ADD_H_

#include "kiln/pass.h"

namespace kiln {

// Turns an f32 or f64 product whose one use is an add or subtract into a multiply-add. Deciding
// this before fusion gives a value the same bits wherever it is recomputed. It does nothing under
// strict numerics, or in computations that are applied to scalars.
absl::StatusOr<bool> ContractMultiplyAdd(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_CONTRACT_MULTIPLY_ADD_H_
