// The one line that every module goes down: passes, memory plan, kernels and thunks.
#ifndef KILN_SERVICE_DRIVER_H_
#define KILN_SERVICE_DRIVER_H_

#include <memory>
#include <string>
#include <vector>

#include "object/artifact.h"
#include "service/native_backend.h"
#include "service/step_log.h"

namespace kiln {

// Serves one compilation. Any number of modules may take the steps, in order.
class Driver {
 public:
  explicit Driver(const CompileOptions& options) : options_(options), log_(options_) {}

  // Loads the user's passes, and starts the backend.
  absl::Status Start();
  const Step& pipeline() const { return *pipeline_; }
  const std::vector<codegen::Target>& targets() const { return targets_; }

  // Freezes the weights first. Requires: a verified module.
  absl::Status RunPasses(HloModule& module, const std::vector<std::string>& names);
  // Keeps within the options' memory limit, or fails.
  absl::StatusOr<MemoryPlan> Plan(HloModule& module);
  // Adds the module to `artifact`. Of `request`, only `dump` and `one_object` count.
  absl::Status Emit(const HloModule& module, const MemoryPlan& plan, std::string name,
                    object::KernelRequest request, object::Artifact& artifact);
  // The backend's files join `outputs`.
  absl::Status Finish(Outputs& outputs);

  StepLog& log() { return log_; }

 private:
  absl::StatusOr<int64_t> ScratchBytes(const HloModule& module, const MemoryPlan& plan);

  CompileOptions options_;
  StepLog log_;
  std::unique_ptr<NativeBackend> own_backend_;
  std::vector<codegen::Target> targets_;
  std::optional<Step> pipeline_;
  int64_t kernel_count_ = 0, object_count_ = 0;
};

}  // namespace kiln

#endif  // KILN_SERVICE_DRIVER_H_
