// An array that holds nothing yet, for updates that will cover it. Its kernel does nothing.
#ifndef KILN_CPU_ROUTINES_BLANK_H_
#define KILN_CPU_ROUTINES_BLANK_H_

#include "cpu/routines/routines.h"

namespace kiln::cpu {

inline CustomCallAttrs BlankAttrs() { return {.target = "kiln.blank"}; }

inline Routine BlankRoutineFor(const HloInstruction& op) {
  const auto* call = op.attrs_if<CustomCallAttrs>();
  if (call == nullptr || *call != BlankAttrs() || op.operand_count() > 0 || !op.shape().is_array())
    return nullptr;
  return [](Loops&, const HloInstruction&, const std::vector<Buffer>&, const std::vector<Buffer>&,
            Tasks&) {};
}

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_BLANK_H_
