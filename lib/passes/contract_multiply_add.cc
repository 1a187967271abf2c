#include "analysis/call_graph.h"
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

}  // namespace

absl::StatusOr<bool> ContractMultiplyAdd(HloModule& module, const PassOptions& options) {
  if (options.strict_numerics) return false;
  return ApplyRules({{Opcode::kAdd, Contract}, {Opcode::kSubtract, Contract}},
                    ControlFlowComputations(module), options);
}

}  // namespace kiln
