#include <set>

#include "analysis/call_graph.h"
#include "ir/dims.h"
#include "kiln/rewrite.h"
#include "passes/passes.h"

namespace kiln {
namespace {

bool IsLoneProduct(Op x) {
  return x->is(Opcode::kMultiply) && x->uses().size() == 1 && !x->IsRoot() &&
         (x->type() == ElementType::kF32 || x->type() == ElementType::kF64);
}

Op Contract(Rewriter& b, HloInstruction& sum) {
  const int side = IsLoneProduct(sum.operand(0)) ? 0 : 1;
  Op product = sum.operand(side);
  if (!IsLoneProduct(product)) return nullptr;
  Ops operands = {product->operand(0), product->operand(1), sum.operand(1 - side)};
  if (sum.is(Opcode::kSubtract)) {
    Op& subtracted = operands[side == 0 ? 2 : 1];
    subtracted = b.Make(Opcode::kNegate, {subtracted});
  }
  return b.Make(Opcode::kMultiplyAdd, operands);
}

// A vmapped loop computes its predicate in its condition, and again in its body to keep the state
// of the instances that are done. The body may have other uses for a product. If only the condition
// contracted it, the two could disagree, and the loop would never end.
std::set<const HloInstruction*> RepeatedPredicates(
    const std::vector<HloComputation*>& computations) {
  Ops pending;
  for (const HloComputation* computation : computations) {
    for (Op loop : computation->PostOrder()) {
      if (!loop->is(Opcode::kWhile) || !loop->callee(1)->root()->is(Opcode::kReduce)) continue;
      const size_t before = pending.size();
      for (Op next : loop->callee(0)->root()->operands()) {
        if (next->is(Opcode::kSelect)) pending.push_back(next->operand(0));
      }
      if (pending.size() > before) pending.push_back(loop->callee(1)->root());
    }
  }
  std::set<const HloInstruction*> all;
  for (size_t i = 0; i < pending.size(); ++i) {
    Op op = pending[i];
    if (all.insert(op).second) pending = Join(std::move(pending), op->operands());
  }
  return all;
}

}  // namespace

absl::StatusOr<bool> ContractMultiplyAdd(HloModule& module, const PassOptions& options) {
  if (options.strict_numerics) return false;
  const std::vector<HloComputation*> computations = ControlFlowComputations(module);
  const std::set<const HloInstruction*> spared = RepeatedPredicates(computations);
  const auto contract = [&](Rewriter& b, HloInstruction& sum) {
    return spared.contains(&sum) ? nullptr : Contract(b, sum);
  };
  return ApplyRules({{Opcode::kAdd, contract}, {Opcode::kSubtract, contract}}, computations,
                    options);
}

}  // namespace kiln
