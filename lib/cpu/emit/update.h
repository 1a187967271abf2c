// Kernels that change part of an array in place.
#ifndef KILN_CPU_EMIT_UPDATE_H_
#define KILN_CPU_EMIT_UPDATE_H_

#include <vector>

#include "cpu/emit/emit.h"
#include "cpu/emit/tasks.h"

namespace kiln::cpu {

// `op` is a dynamic-update-slice or a scatter, and `results` already hold the arrays it changes.
void EmitUpdate(Generator& generator, const HloInstruction& op, const std::vector<Buffer>& results,
                Tasks& tasks);

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_UPDATE_H_
