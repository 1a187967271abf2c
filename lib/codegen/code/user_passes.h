// The user's own MLIR passes, which run on kernels before they are lowered.
#ifndef KILN_CODEGEN_CODE_USER_PASSES_H_
#define KILN_CODEGEN_CODE_USER_PASSES_H_

#include "absl/status/statusor.h"
#include "kiln/options.h"

namespace kiln::codegen {

// The options' pipeline and then their hook, as one that any thread may call. Empty if they have
// neither.
absl::StatusOr<MlirHook> LoadUserPasses(const CompileOptions& options);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_CODE_USER_PASSES_H_
