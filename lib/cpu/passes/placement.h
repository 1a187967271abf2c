// Decides which values go to memory and which are computed where they are used.
#ifndef KILN_CPU_PASSES_PLACEMENT_H_
#define KILN_CPU_PASSES_PLACEMENT_H_

#include <vector>

#include "cpu/machine.h"
#include "passes/fusion/placement.h"

namespace kiln::cpu {

// By instruction id. Every instruction must be live, or be needed for one of `also_stored`.
std::vector<Placement> PlaceValues(const HloComputation& computation,
                                   const std::vector<HloInstruction*>& also_stored,
                                   const Machine& machine);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_PLACEMENT_H_
