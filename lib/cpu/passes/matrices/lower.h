// The pass that gives factorisations and solves to generated algorithms.
#ifndef KILN_CPU_PASSES_MATRICES_LOWER_H_
#define KILN_CPU_PASSES_MATRICES_LOWER_H_

#include "cpu/machine.h"
#include "kiln/pass.h"

namespace kiln::cpu {

// Replaces cholesky, triangular-solve and the LAPACK calls that the CPU has algorithms for with
// calls of those, and of the library for the heart of a large eigh or svd. Vectors that nothing
// reads are skipped. A call that is ill formed is left for its planning to report.
absl::StatusOr<bool> LowerLinearAlgebra(HloModule& module, const Machine& machine,
                                        const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_MATRICES_LOWER_H_
