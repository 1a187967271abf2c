#ifndef KILN_CPU_ROUTINES_FFT_EMIT_H_
#define KILN_CPU_ROUTINES_FFT_EMIT_H_

#include <vector>

#include "cpu/emit/tasks.h"

namespace kiln::cpu {

// The routine for an FftStep.
void EmitFftStep(Loops& loops, const HloInstruction& op, const std::vector<Buffer>& operands,
                 const std::vector<Buffer>& results, Tasks& tasks);

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_FFT_EMIT_H_
