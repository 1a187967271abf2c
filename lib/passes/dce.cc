#include "kiln/computation.h"
#include "passes/passes.h"

namespace kiln {

absl::StatusOr<bool> RemoveDeadCode(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    changed |= computation->RemoveDeadInstructions();
  }
  return module.RemoveDeadComputations() || changed;
}

}  // namespace kiln
