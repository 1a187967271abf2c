// What the driver asks of a backend that makes machine code. All else is the driver's: the common
// passes, the memory plan, the thunks, the weights, the header, and linking or loading.
#ifndef KILN_SERVICE_NATIVE_BACKEND_H_
#define KILN_SERVICE_NATIVE_BACKEND_H_

#include <string>
#include <vector>

#include "codegen/target.h"
#include "kiln/options.h"
#include "object/kernel.h"
#include "passes/fusion/outline.h"
#include "passes/pipeline.h"

namespace kiln {

class Outputs;

// The driver calls these in order; the middle two once or more for each entry point.
class NativeBackend {
 public:
  virtual ~NativeBackend() = default;

  // Returns the processors that the options ask code for, the fastest first. The options last until
  // Finish, and their `pass_plugins` are those with MLIR passes.
  virtual absl::StatusOr<std::vector<codegen::Target>> Start(const CompileOptions& options) = 0;
  // They take a canonical module (see CheckCanonicalForm) to one that computes only in fusions and
  // custom calls. That module and its memory plan serve all targets. The last may be a check alone,
  // of what Kernels needs.
  virtual Pipeline Passes() = 0;
  virtual absl::StatusOr<object::KernelLibrary> Kernels(const HloModule& module,
                                                        const MemoryPlan& plan,
                                                        const object::KernelRequest& request) = 0;
  // Adds files of the backend's own to those that appear with the output.
  virtual absl::Status Finish(Outputs&) { return absl::OkStatus(); }
};

}  // namespace kiln

#endif  // KILN_SERVICE_NATIVE_BACKEND_H_
