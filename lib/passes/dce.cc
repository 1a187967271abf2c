#include "passes/dce.h"

#include "ir/check.h"
#include "ir/computation.h"
#include "passes/match.h"

namespace kiln {
namespace {

bool RemoveChecksThatHold(HloComputation& computation) {
  bool changed = false;
  for (HloInstruction* op : computation.PostOrder()) {
    if (!IsCheck(*op) || !IsSplat(op->operand(0), 1) || !op->uses().empty() || op->IsRoot())
      continue;
    computation.Remove(op);
    changed = true;
  }
  return changed;
}

}  // namespace

absl::StatusOr<bool> RemoveDeadCode(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    changed |= RemoveChecksThatHold(*computation);
    changed |= computation->RemoveDeadInstructions();
  }
  return ModuleEditor::RemoveDeadComputations(module) || changed;
}

}  // namespace kiln
