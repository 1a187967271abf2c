// The kernel of a call to an algorithm on matrices.
#ifndef KILN_CPU_ROUTINES_MATRICES_EMIT_H_
#define KILN_CPU_ROUTINES_MATRICES_EMIT_H_

#include "cpu/routines/routines.h"

namespace kiln::cpu::matrices {

// Null unless `op` is such a call. Threads share the groups of a whole algorithm, and the pieces of
// a stage.
Routine MatrixRoutineFor(const HloInstruction& op);

}  // namespace kiln::cpu::matrices

#endif  // KILN_CPU_ROUTINES_MATRICES_EMIT_H_
