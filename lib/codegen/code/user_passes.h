// The user's own MLIR passes, which run on kernels before they are lowered.
#ifndef KILN_CODEGEN_CODE_USER_PASSES_H_
#define KILN_CODEGEN_CODE_USER_PASSES_H_

#include "absl/status/statusor.h"
#include "kiln/mlir_hook.h"

namespace kiln::codegen {

// Loads the plug-ins. Returns the pipeline and then the hook, as one that any thread may call, or
// nothing if there is neither.
absl::StatusOr<MlirHook> LoadUserPasses(const std::vector<std::string>& plugins,
                                        const std::string& pipeline, const MlirHook& hook);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_CODE_USER_PASSES_H_
