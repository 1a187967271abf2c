// Modules, and launches of their functions.
#ifndef KILN_TEST_GPU_DRIVER_API_MODULES_H_
#define KILN_TEST_GPU_DRIVER_API_MODULES_H_

#include "gpu/driver/api/objects.h"
#include "gpu/driver/block.h"

namespace kiln::stand_in {

struct LoadedFunction : Object {
  static constexpr Result kIfStale = Result::kInvalidHandle;
  Kernel kernel;
};

// CUDA_KERNEL_NODE_PARAMS_v2
struct LaunchParameters {
  LoadedFunction* function;
  Extents blocks, threads;
  unsigned shared_bytes;
  void **arguments, **extra;
  void* library_kernel;
  Context* context;
};

// A launch that can be kept. It does not keep its module loaded.
struct BoundLaunch {
  explicit BoundLaunch(const LaunchParameters& parameters);
  void Run(std::function<void(uint64_t handle, uint32_t value)> set_conditional) const;

  std::weak_ptr<LoadedFunction> function;
  Context* context;
  Launch launch;
};

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_API_MODULES_H_
