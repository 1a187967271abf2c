// Turns a module's fusions into machine code.
#ifndef KILN_CPU_KERNELS_H_
#define KILN_CPU_KERNELS_H_

#include "codegen/code/user_passes.h"
#include "cpu/calls/custom_calls.h"
#include "cpu/target.h"

namespace kiln::cpu {

// Fusions of one KernelForm share a symbol. `user_passes` may be empty.
absl::StatusOr<KernelLibrary> CompileKernels(const HloModule& module, const MemoryPlan& plan,
                                             const KernelRequest& request, const Target& target,
                                             const CallTargets& calls,
                                             const codegen::UserPasses& user_passes);

}  // namespace kiln::cpu

#endif  // KILN_CPU_KERNELS_H_
