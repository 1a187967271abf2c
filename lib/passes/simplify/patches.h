// Arrays that are other arrays with a few windows replaced, and rules that write only those.
#ifndef KILN_PASSES_SIMPLIFY_PATCHES_H_
#define KILN_PASSES_SIMPLIFY_PATCHES_H_

#include <functional>

#include "kiln/rewrite.h"

namespace kiln {

struct Patches {
  Op base = nullptr;
  // The dynamic-update-slices, first to last.
  Ops updates;
};

// Follows `x` back through updates, and reshapes that only add or drop dimensions of size 1, to an
// array that `is_base`. Both fields are empty if there is none near, or no update on the way.
Patches PatchesOf(Op x, const std::function<bool(Op)>& is_base);

// Whether `part` is the window of `array` that `update` would write there.
bool IsWindowOf(Op part, Op array, const HloInstruction& update);

Rules PatchRules();

}  // namespace kiln

#endif  // KILN_PASSES_SIMPLIFY_PATCHES_H_
