#include <algorithm>
#include <cstdlib>
#include <optional>

#include "passes/control/rebuild.h"
#include "passes/control/trips.h"
#include "passes/match.h"
#include "passes/passes.h"
#include "passes/simplify/patches.h"

namespace kiln {
namespace {

// Whether each trip writes another row of the array, and all trips write all of it.
bool WritesEachRowOnce(const HloInstruction& loop, const HloInstruction& update) {
  const int64_t trips = TripCount(loop);
  if (update.dims().empty() || update.dims()[0] != trips) return false;
  Dims row = update.dims();
  row[0] = 1;
  const std::optional<Progression> rows = ProgressionOf(loop, update.operand(2));
  return update.operand(1)->dims() == row && rows && std::abs(rows->step) == 1 &&
         std::min(rows->first, rows->At(trips - 1)) == 0;
}

// Whether nothing in the loop but `user` sees an element of its state.
bool IsOnlyReader(const HloInstruction& loop, const HloInstruction& user, int64_t element) {
  for (const HloComputation* callee : loop.callees()) {
    for (const Read& read : Reads(callee->parameters()[0])) {
      if (read.element == element && !IsUsedOnlyBy(*read.reader, user)) return false;
    }
  }
  return true;
}

bool UpdateInputs(HloInstruction& loop) {
  if (!loop.shape().is_tuple() || TripCount(loop) == 0) return false;
  Ops initial = loop.operand(0)->operands();
  for (int64_t i = 0; i < std::ssize(initial); ++i) {
    Op update = Element(loop.callee()->root(), i);
    if (!update->is(Opcode::kDynamicUpdateSlice) || ParameterElement(*update->operand(0)) != i)
      continue;
    const auto is_row_of_input = [&](Op x) {
      if (!x->is(Opcode::kDynamicSlice)) return false;
      const std::optional<int64_t> input = ParameterElement(*x->operand(0));
      return input && IsInvariant(loop, *input) && IsWindowOf(x, x->operand(0), *update);
    };
    Op row = PatchesOf(update->operand(1), is_row_of_input).base;
    if (!row || !WritesEachRowOnce(loop, *update) || !IsOnlyReader(loop, *update, i)) continue;
    initial[i] = initial[*ParameterElement(*row->operand(0))];
    row->SetOperand(0, update->operand(0));
  }
  if (initial == loop.operand(0)->operands()) return false;
  loop.SetOperand(0, Builder(loop.parent()).Tuple(initial));
  return true;
}

}  // namespace

absl::StatusOr<bool> UpdateScannedRows(HloModule& module, const PassOptions&) {
  return EditLoopBodies(module, UpdateInputs);
}

}  // namespace kiln
