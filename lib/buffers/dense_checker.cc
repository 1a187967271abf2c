#include "buffers/dense_checker.h"

#include "analysis/call_graph.h"
#include "ir/sizes/interface.h"
#include "ir/status.h"

namespace kiln {

absl::Status CheckDenseBuffers(const HloModule& module, const MemoryPlan& plan) {
  using Space = BufferSlice::Space;
  const SymbolicShapes& symbolic = module.symbolic_shapes();
  if (symbolic.symbols.empty()) return absl::OkStatus();
  const auto check = [&](const HloInstruction& op, const HloInstruction& array,
                         const auto& may_be_dense) {
    for (int64_t leaf = 0; const BufferSlice& slice : plan.slices.at(&array)) {
      const bool is_allowed = may_be_dense(leaf++);
      const bool is_dense =
          (slice.space == Space::kArgument && IsDense(symbolic.arguments, slice.index)) ||
          (slice.space == Space::kResult && IsDense(symbolic.results, slice.index));
      if (is_dense && slice.size > 0 && (!is_allowed || slice.offset != 0)) {
        return At(op, InvalidArgument("it would use ", ToString(slice),
                                      ", which has only the room that a call's sizes take"));
      }
    }
    return absl::OkStatus();
  };
  for (const HloComputation* computation : ControlFlowComputations(module)) {
    for (const HloInstruction* op : computation->schedule()) {
      if (!op->is(Opcode::kFusion) && !op->is(Opcode::kCustomCall) && !op->is(Opcode::kCopy) &&
          !IsControlFlow(*op)) {
        continue;
      }
      KILN_RETURN_IF_ERROR(
          check(*op, *op, [&](int64_t leaf) { return KeepsToResultRoom(*op, leaf); }));
      for (int64_t i = 0; i < op->operand_count(); ++i)
        KILN_RETURN_IF_ERROR(
            check(*op, *op->operand(i), [&](int64_t) { return KeepsToOperandRoom(*op, i); }));
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln
