#ifndef KILN_PASSES_CALLS_SMALL_LAPACK_H_
#define KILN_PASSES_CALLS_SMALL_LAPACK_H_

#include "kiln/pass.h"

namespace kiln {

// Turns LAPACK's potrf and trsm on tiny matrices into cholesky and triangular-solve, whose inline
// code costs less than the call and needs no library. It leaves an ill-formed call for the backend
// to report.
//
// Requires: custom calls still have their layouts.
absl::StatusOr<bool> InlineSmallLapackCalls(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_CALLS_SMALL_LAPACK_H_
