#ifndef KILN_PASSES_CONTROL_SINK_H_
#define KILN_PASSES_CONTROL_SINK_H_

#include "kiln/pass.h"

namespace kiln {

// Moves constants, iotas and broadcasts into the loops that carry them unchanged and the branches
// that take them. There they can be folded, packed and fused, and a broadcast takes no memory.
absl::StatusOr<bool> SinkConstants(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_CONTROL_SINK_H_
