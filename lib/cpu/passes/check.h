// The forms that the CPU's passes take a module through. An error names the instruction.
#ifndef KILN_CPU_PASSES_CHECK_H_
#define KILN_CPU_PASSES_CHECK_H_

#include "kiln/module.h"

namespace kiln::cpu {

// What the passes after lower-contractions assume, up to fuse.
absl::Status CheckLowered(const HloModule& module);
// What the passes after fuse, the memory planner and the emitters assume.
absl::Status CheckKernels(const HloModule& module);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_CHECK_H_
