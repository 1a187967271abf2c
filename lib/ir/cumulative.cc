#include "ir/cumulative.h"

namespace kiln {

std::optional<Opcode> CumulativeOpcode(const HloInstruction& scan) {
  const auto& attrs = scan.attrs<ScanAttrs>();
  const HloInstruction& root = *scan.callee()->root();
  if (!attrs.is_associative || attrs.num_carries != 1 || scan.operand_count() != 2 ||
      scan.callee()->instruction_count() != 4 || !root.is(Opcode::kTuple) ||
      root.operand_count() != 2 || root.operand(0) != root.operand(1))
    return std::nullopt;
  // Only the two parameters are left to be its operands.
  const HloInstruction& op = *root.operand(0);
  if (!IsCommutative(op.opcode()) || op.operand(0) == op.operand(1)) return std::nullopt;
  return op.opcode();
}

}  // namespace kiln
