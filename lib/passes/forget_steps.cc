#include "passes/forget_steps.h"

#include <algorithm>

#include "ir/status.h"
#include "ir/steps.h"
#include "kiln/formula.h"
#include "passes/passes.h"

namespace kiln {
namespace {

// What the step means, with zeros for its working arrays.
formula::Value MeaningOf(Builder& b, HloInstruction& step) {
  formula::Values results = Results(formula::Zeros(b, step.shape()));
  if (IsLastStep(step)) {
    const HloComputation& work = *step.callee();
    const Ops arguments(step.operands().begin(),
                        step.operands().begin() + std::ssize(work.parameters()));
    const formula::Values own = formula::Results({&b, step.parent().AddInlined(work, arguments)});
    std::copy_n(own.begin(), std::min(own.size(), results.size()), results.begin());
  }
  return formula::Tuple(b, results);
}

absl::StatusOr<bool> ForgetSteps(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    Builder b(*computation);
    for (Op op : computation->PostOrder()) {
      const bool is_blank = IsBlank(*op);
      if (!is_blank && StepName(*op).empty()) continue;
      const formula::Value plain = is_blank ? formula::Zeros(b, op->shape()) : MeaningOf(b, *op);
      KILN_RETURN_IF_ERROR(At(*op, b.status()));
      if (plain.shape() != op->shape())
        return At(*op, InvalidArgument("its result does not fit its computation"));
      op->ReplaceAllUsesWith(plain.op);
      computation->Remove(op);
      changed = true;
    }
  }
  if (!changed) return false;
  KILN_RETURN_IF_ERROR(SimplifyTuples(module, {}).status());
  module.RemoveDeadComputations();
  return true;
}

}  // namespace

bool IsBlank(const HloInstruction& op) {
  const auto* call = op.attrs_if<CustomCallAttrs>();
  return call != nullptr && *call == BlankAttrs() && op.operand_count() == 0 &&
         op.shape().is_array();
}

const Pass kForgetSteps = {
    "forget-steps", "Undoes the steps and blanks of a module that was lowered before", ForgetSteps};

}  // namespace kiln
