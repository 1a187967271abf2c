#include "analysis/contraction.h"
#include "ir/status.h"
#include "kiln/computation.h"
#include "passes/passes.h"

namespace kiln {

absl::StatusOr<bool> DropOrdering(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    changed |= !computation->schedule().empty();
    computation->set_schedule({});
    for (HloInstruction* instruction : computation->PostOrder()) {
      for (const HloInstruction* earlier : instruction->control_predecessors()) {
        if (HasSideEffect(*instruction) && HasSideEffect(*earlier)) {
          return At(*instruction,
                    Unimplemented("a control edge cannot order side effects; pass a token from %",
                                  earlier->name(), " instead"));
        }
        changed = true;
      }
      instruction->set_control_predecessors({});
      if (!TilingOf(*instruction).tiled) continue;
      SetTiling(*instruction, {});
      changed = true;
    }
  }
  return changed;
}

}  // namespace kiln
