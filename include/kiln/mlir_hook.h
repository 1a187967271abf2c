#ifndef KILN_MLIR_HOOK_H_
#define KILN_MLIR_HOOK_H_

#include <functional>

#include "absl/status/status.h"

namespace mlir {
class Operation;
}

namespace kiln {

// Gets a builtin.module of kernels, and may change it.
using MlirHook = std::function<absl::Status(mlir::Operation* module)>;

}  // namespace kiln

#endif  // KILN_MLIR_HOOK_H_
