#include "cpu/routines/routines.h"

namespace kiln::cpu {

Routine RoutineFor(const HloInstruction& /*op*/) { return nullptr; }

}  // namespace kiln::cpu
