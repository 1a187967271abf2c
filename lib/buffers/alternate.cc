#include "buffers/alternate.h"

#include <algorithm>

#include "analysis/call_graph.h"
#include "analysis/thresholds.h"
#include "kiln/builder.h"

namespace kiln {
namespace {

bool IsLarge(const HloInstruction* op) {
  return op->shape().is_array() && op->shape().byte_size() >= kLargeCopyBytes;
}

bool CopiesLargeResult(const HloComputation& body, const MemoryPlan& plan) {
  bool copies = false;
  for (const HloInstruction* op : body.PostOrder()) {
    // Doubling nested loops would make the code grow exponentially.
    if (IsControlFlow(*op) || HasSideEffect(*op)) return false;
    copies |= op->is(Opcode::kCopy) && plan.copy_reasons.contains(op) && IsLarge(op) &&
              (op->IsRoot() || op->uses()[0].user->is(Opcode::kTuple));
  }
  return copies;
}

// Leaves only what the root really depends on.
void ReadThroughTuples(HloComputation& computation) {
  for (HloInstruction* op : computation.PostOrder()) {
    if (op->is(Opcode::kGetTupleElement) && op->operand(0)->is(Opcode::kTuple)) {
      op->ReplaceAllUsesWith(op->operand(0)->operand(op->attrs<IndexAttrs>().index));
    }
  }
  computation.RemoveDeadInstructions();
}

// Whether `loop` would take two more steps. Null if that is costly or unsafe to find out early.
HloComputation* TwoStepsLeft(const HloInstruction& loop) {
  HloModule& module = loop.parent().module();
  HloComputation& both = *module.AddComputation("two_steps_left");
  HloInstruction* state = both.AddParameter(loop.shape());
  HloInstruction* now = both.AddInlined(*loop.callee(1), {state});
  HloInstruction* next =
      both.AddInlined(*loop.callee(1), {both.AddInlined(*loop.callee(), {state})});
  both.set_root(both.Add(Opcode::kFusion, now->shape(), {now, next}, FusionAttrs{},
                         {MakeCombiner(module, Opcode::kAnd, ElementType::kPred)}));
  ReadThroughTuples(both);
  const bool is_cheap = std::ranges::none_of(both.PostOrder(), [](const HloInstruction* op) {
    return IsLarge(op) || IsControlFlow(*op) || op->is(Opcode::kCustomCall);
  });
  return is_cheap ? &both : nullptr;
}

HloComputation* Twice(const HloComputation& body) {
  HloComputation& twice = *body.module().AddComputation(body.name() + ".twice");
  HloInstruction* state = twice.AddParameter(body.root()->shape());
  twice.set_root(twice.AddInlined(body, {twice.AddInlined(body, {state})}));
  return &twice;
}

}  // namespace

bool AlternateLoopBuffers(HloModule& module, const MemoryPlan& plan) {
  std::vector<HloInstruction*> loops;
  for (const HloComputation* computation : ControlFlowComputations(module)) {
    for (HloInstruction* op : computation->PostOrder()) {
      if (op->is(Opcode::kWhile) && CopiesLargeResult(*op->callee(), plan)) loops.push_back(op);
    }
  }
  bool changed = false;
  for (HloInstruction* loop : loops) {
    HloComputation* condition = TwoStepsLeft(*loop);
    if (condition == nullptr) continue;
    loop->SetOperand(0, loop->parent().Add(Opcode::kWhile, loop->shape(), loop->operands(),
                                           NoAttrs{}, {Twice(*loop->callee()), condition}));
    changed = true;
  }
  module.RemoveDeadComputations();
  return changed;
}

}  // namespace kiln
