#ifndef KILN_PASSES_CALLS_CUSTOM_CALL_LAYOUTS_H_
#define KILN_PASSES_CALLS_CUSTOM_CALL_LAYOUTS_H_

#include "kiln/pass.h"

namespace kiln {

// Replaces the layouts of custom calls with transposes around them. The callee sees the dimensions
// and the bytes that it saw before, and keeps its in-place pairs. The calls that stand for ordinary
// ops are left, since their meaning does not depend on layouts.
//
// Requires: complex arrays are not yet expanded.
absl::StatusOr<bool> LowerCustomCallLayouts(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_CALLS_CUSTOM_CALL_LAYOUTS_H_
