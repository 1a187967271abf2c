#include "codegen/selects.h"

#include <algorithm>
#include <map>
#include <vector>

#include "analysis/thresholds.h"
#include "codegen/math/elements.h"

namespace kiln::codegen {
namespace {

int64_t OpsOf(const HloInstruction& op) {
  if (op.is(Opcode::kDivide) || op.is(Opcode::kSqrt)) return kOpsOfQuotient;
  return IsExpensive(op.opcode()) ? kOpsOfFunction : 1;
}

// The elementwise ops that only one operand of a select needs.
struct Arm {
  int64_t ops = 0;
  std::vector<const HloInstruction*> inputs;  // What they read that others may need too.
};

Arm ArmOf(const HloInstruction& operand, const HloInstruction* given) {
  Arm arm;
  std::map<const HloInstruction*, size_t> uses_inside;
  const auto is_inside = [&](const HloInstruction* op) {
    const auto has_same_index = [&](const HloInstruction* x) { return x->dims() == op->dims(); };
    return uses_inside[op] == op->uses().size() && op != given && !op->IsRoot() &&
           IsElementwise(op->opcode()) && std::ranges::all_of(op->operands(), has_same_index);
  };
  std::vector<const HloInstruction*> reached = {&operand};
  for (size_t i = 0; i < reached.size(); ++i) {
    const HloInstruction* op = reached[i];
    if (uses_inside[op]++ == 0) arm.inputs.push_back(op);
    if (!is_inside(op)) continue;
    arm.ops += OpsOf(*op);
    reached.insert(reached.end(), op->operands().begin(), op->operands().end());
  }
  std::erase_if(arm.inputs, is_inside);
  return arm;
}

}  // namespace

Value EmitSelect(Generator& generator, const HloInstruction& select, const Index& index,
                 const HloInstruction* given) {
  const HloInstruction& predicate = *select.operand(0);
  const Value condition =
      generator.EvaluateOne(predicate, predicate.dims().empty() ? Index() : index);
  Code& code = condition.code();
  const auto evaluate = [&](const HloInstruction& operand, bool if_true) {
    const Arm arm = ArmOf(operand, given);
    if (arm.ops < kOpsWorthSkipping) return generator.EvaluateOne(operand, index);
    // Before the branch, so that later code can use them.
    for (const HloInstruction* input : arm.inputs) generator.Evaluate(*input, index);
    const auto compute = [&] {
      Values value;
      generator.loops().Forgetting([&] { value = generator.Evaluate(operand, index); });
      return value;
    };
    const auto skip = [&] { return Values{code.Integer(RegisterScalar(select.type()), 0)}; };
    return code.IfElse(Any(if_true ? condition : ~condition), compute, skip)[0];
  };
  const Value on_true = evaluate(*select.operand(1), true);
  return Select(condition, on_true, evaluate(*select.operand(2), false));
}

}  // namespace kiln::codegen
