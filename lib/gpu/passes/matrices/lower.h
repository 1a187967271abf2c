// Writes factorisations and solves as loops of plain ops.
#ifndef KILN_GPU_PASSES_MATRICES_LOWER_H_
#define KILN_GPU_PASSES_MATRICES_LOWER_H_

#include "kiln/pass.h"

namespace kiln::gpu {

// Takes cholesky, triangular-solve, and the well-formed calls to LAPACK's potrf, trsm, getrf,
// geqrf, orgqr, syevd, gesdd and gesvd, and to their complex forms. It also takes what JAX calls in
// their place on CUDA, and its calls there for an LU's permutation and for tridiagonal systems.
//
// Ensures: what it adds may be complex, and so must be expanded again.
absl::StatusOr<bool> LowerLinearAlgebra(HloModule& module, const PassOptions& options);

}  // namespace kiln::gpu

#endif  // KILN_GPU_PASSES_MATRICES_LOWER_H_
