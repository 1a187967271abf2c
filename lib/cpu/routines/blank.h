// The kernel of a blank array, which does nothing.
#ifndef KILN_CPU_ROUTINES_BLANK_H_
#define KILN_CPU_ROUTINES_BLANK_H_

#include "cpu/routines/routines.h"
#include "passes/forget_steps.h"

namespace kiln::cpu {

inline Routine BlankRoutineFor(const HloInstruction& op) {
  if (!IsBlank(op)) return nullptr;
  return [](Loops&, const HloInstruction&, const std::vector<Buffer>&, const std::vector<Buffer>&,
            Tasks&) {};
}

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_BLANK_H_
