#ifndef KILN_CPU_EMIT_KERNEL_H_
#define KILN_CPU_EMIT_KERNEL_H_

#include <string>

#include "cpu/emit/tasks.h"
#include "object/kernel.h"

namespace kiln::cpu {

// The parameters of every kernel.
inline std::vector<Scalar> KernelSignature() {
  return {Scalar::kPointer, Scalar::kS64, Scalar::kS64, Scalar::kPointer};
}

void EmitFusion(Loops& loops, const HloInstruction& fusion, const std::vector<Buffer>& operands,
                const std::vector<Buffer>& results, Tasks& tasks);

// Adds to `code` the function that runs `fusion`.
object::Kernel EmitKernel(Code& code, const HloInstruction& fusion, const std::string& symbol);

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_KERNEL_H_
