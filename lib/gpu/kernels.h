// Compiles the kernels of a planned module to PTX.
#ifndef KILN_GPU_KERNELS_H_
#define KILN_GPU_KERNELS_H_

#include "codegen/code/user_passes.h"
#include "gpu/target.h"
#include "kiln/module.h"
#include "object/kernel.h"
#include "passes/explain.h"

namespace kiln::gpu {

// Gives the library's `device`, without cubins. Equal kernels are compiled once. `explain`, unless
// it is empty, hears how each loop runs.
absl::StatusOr<object::KernelLibrary> CompileKernels(
    const HloModule& module, const MemoryPlan& plan, const object::KernelRequest& request,
    const Target& target, const codegen::UserPasses& user_passes, const Explain& explain);

}  // namespace kiln::gpu

#endif  // KILN_GPU_KERNELS_H_
