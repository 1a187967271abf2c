// Plans JAX's custom calls to LAPACK, lapack_{s,d,c,z}NAME_ffi.
#ifndef KILN_CPU_CALLS_LAPACK_H_
#define KILN_CPU_CALLS_LAPACK_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "kiln/instruction.h"
#include "runtime/lapack/lapack.h"

namespace kiln::cpu {

struct LapackPlan {
  kiln_lapack_call call = {};
  int64_t scratch_bytes = 0;
};

// Checks the call's shapes and keys, so that LAPACK will accept every argument. Its matrices are
// read and written column by column, whatever its layouts say.
absl::StatusOr<LapackPlan> PlanLapackCall(const HloInstruction& call);

}  // namespace kiln::cpu

#endif  // KILN_CPU_CALLS_LAPACK_H_
