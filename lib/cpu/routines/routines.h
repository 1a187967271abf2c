// Ops that have an algorithm of their own. Each is the root of a kernel of kind kRoutine.
#ifndef KILN_CPU_ROUTINES_ROUTINES_H_
#define KILN_CPU_ROUTINES_ROUTINES_H_

#include <vector>

#include "cpu/emit/tasks.h"

namespace kiln::cpu {

// Emits `op`, whose operands and results lie whole in these buffers.
using Routine = void (*)(Loops& loops, const HloInstruction& op,
                         const std::vector<Buffer>& operands, const std::vector<Buffer>& results,
                         Tasks& tasks);

// Null for any other op, and for a step of attention, whose emitter takes the extents too.
Routine RoutineFor(const HloInstruction& op);
bool IsRoutine(const HloInstruction& op);

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_ROUTINES_H_
