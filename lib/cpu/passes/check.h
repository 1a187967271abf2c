// The forms that the CPU's passes take a module through. An error names the instruction.
#ifndef KILN_CPU_PASSES_CHECK_H_
#define KILN_CPU_PASSES_CHECK_H_

#include "cpu/machine.h"
#include "kiln/module.h"

namespace kiln::cpu {

// What the passes after lower-contractions assume, up to fuse: the module is canonical and has no
// schedule, and its contractions are as LowerContractions and PackWeights ensure.
absl::Status CheckLowered(const HloModule& module, const Machine& machine);
// What the passes after fuse, the memory planner and the emitters assume: besides that, all
// computing is in fusions, each fits its kind, and what its attributes claim is true of its body.
absl::Status CheckKernels(const HloModule& module, const Machine& machine);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_CHECK_H_
