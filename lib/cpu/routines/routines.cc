#include "cpu/routines/routines.h"

#include "cpu/routines/matrices/emit.h"

namespace kiln::cpu {

Routine RoutineFor(const HloInstruction& op) { return matrices::MatrixRoutineFor(op); }

}  // namespace kiln::cpu
