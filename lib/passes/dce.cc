#include "passes/dce.h"

#include "ir/computation.h"

namespace kiln {

absl::StatusOr<bool> RemoveDeadCode(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    changed |= computation->RemoveDeadInstructions();
  }
  return ModuleEditor::RemoveDeadComputations(module) || changed;
}

}  // namespace kiln
