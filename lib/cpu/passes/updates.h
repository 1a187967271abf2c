#ifndef KILN_CPU_PASSES_UPDATES_H_
#define KILN_CPU_PASSES_UPDATES_H_

#include "kiln/pass.h"

namespace kiln::cpu {

// An update that is computed from the array it goes into, as a stencil's is, must be stored and
// then copied. Where it covers most of the array, at a constant place, this concatenates it with
// the array's edges instead, so that one kernel writes a new array.
absl::StatusOr<bool> LowerLargeUpdates(HloModule& module, const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_UPDATES_H_
