#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/thresholds.h"
#include "kiln/computation.h"
#include "passes/passes.h"

namespace kiln {
namespace {

bool IsCall(const HloInstruction& instruction) {
  return instruction.is(Opcode::kCall) || instruction.is(Opcode::kFusion);
}

using CallCounts = absl::flat_hash_map<const HloComputation*, int64_t>;

CallCounts CountCalls(const std::vector<HloComputation*>& computations) {
  CallCounts calls;
  for (const HloComputation* computation : computations) {
    for (HloInstruction* instruction : computation->PostOrder()) {
      if (IsCall(*instruction)) ++calls[instruction->callee()];
    }
  }
  return calls;
}

bool Afford(int64_t size, int64_t callers, int64_t& budget) {
  if (callers <= 1 || size <= kTinyCallee) return true;
  const int64_t growth = size * (callers - 1);
  if (size > kHugeCallee || growth > budget) return false;
  budget -= growth;
  return true;
}

}  // namespace

absl::StatusOr<bool> InlineCalls(HloModule& module, const PassOptions&) {
  const std::vector<HloComputation*> computations = Computations(module);
  CallCounts calls = CountCalls(computations);
  absl::flat_hash_map<const HloComputation*, bool> inlined;
  int64_t budget = kGrowthBudget;
  bool changed = false;
  // Callees come first, so each has its final size when its fate is decided.
  for (HloComputation* computation : computations) {
    for (HloInstruction* call : computation->PostOrder()) {
      if (!IsCall(*call)) continue;
      const bool inlines = inlined[call->callee()];
      if (!inlines && call->is(Opcode::kCall)) continue;
      call->ReplaceAllUsesWith(inlines ? computation->AddInlined(*call->callee(), call->operands())
                                       : computation->Add(Opcode::kCall, call->shape(),
                                                          call->operands(), {}, call->callees()));
      computation->Remove(call);
      changed = true;
    }
    const int64_t size = computation->instruction_count() - std::ssize(computation->parameters());
    inlined[computation] = Afford(size, calls[computation], budget);
  }
  return module.RemoveDeadComputations() || changed;
}

}  // namespace kiln
