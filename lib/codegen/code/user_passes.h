// The user's own MLIR passes, which run on kernels before they are lowered.
#ifndef KILN_CODEGEN_CODE_USER_PASSES_H_
#define KILN_CODEGEN_CODE_USER_PASSES_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/mlir_hook.h"

namespace kiln::codegen {

// From the text of a module of kernels to its new text.
using UserPasses = std::function<absl::StatusOr<std::string>(const std::string& module)>;

// Loads the plug-ins. Returns the pipeline and then the hook, as one that any thread may call, or
// nothing if there is neither.
absl::StatusOr<UserPasses> LoadUserPasses(const std::vector<std::string>& plugins,
                                          const std::string& pipeline, const MlirHook& hook);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_CODE_USER_PASSES_H_
