#include "analysis/work.h"

#include <algorithm>

#include "analysis/contraction.h"
#include "analysis/index_map.h"
#include "ir/backend_config.h"
#include "ir/dims.h"
#include "kiln/computation.h"

namespace kiln {
namespace {

double Flops(const HloInstruction& op) {
  if (op.is(Opcode::kFusion)) {
    double sum = 0;
    for (const HloInstruction* inner : op.callee()->PostOrder()) sum += Flops(*inner);
    return sum;
  }
  if (const auto* call = op.attrs_if<CustomCallAttrs>())
    return static_cast<double>(ConfigInteger(call->backend_config, "flops").value_or(0));
  if (!IsElementwise(op.opcode()) && !Reduces(op.opcode())) return 0;
  const double each =
      IsContraction(op) || op.is(Opcode::kMultiplyAdd) || op.is(Opcode::kFma) ? 2 : 1;
  return each * Product(IndexDims(op)) * Product(InnerDims(op));
}

// How much of a fusion's operand its users take.
int64_t BytesRead(const HloInstruction& parameter) {
  int64_t sum = 0;
  for (const auto& [user, operand] : parameter.uses()) {
    if (user->is(Opcode::kFusion) || user->is(Opcode::kReshape) || user->is(Opcode::kTranspose)) {
      const HloInstruction& inner =
          user->is(Opcode::kFusion) ? *user->callee()->parameter(operand) : *user;
      sum += inner.IsRoot() ? inner.shape().byte_size() : BytesRead(inner);
      continue;
    }
    const bool selects =
        user->is(Opcode::kSlice) || user->is(Opcode::kDynamicSlice) || user->is(Opcode::kGather);
    sum += (selects && operand == 0 ? user : &parameter)->shape().byte_size();
  }
  return std::min(sum, parameter.shape().byte_size());
}

}  // namespace

Work WorkOf(const HloInstruction& instruction) {
  if (instruction.is(Opcode::kWhile)) return {};
  const auto* fusion = instruction.attrs_if<FusionAttrs>();
  const int64_t updated = fusion != nullptr && fusion->kind == FusionAttrs::Kind::kUpdate
                              ? std::ssize(fusion->in_place)
                              : 0;
  int64_t bytes = instruction.shape().byte_size();
  if (updated > 0) {
    const HloInstruction& update = *instruction.callee()->root();
    bytes = (update.is(Opcode::kScatter) ? update.operands().back() : update.operand(1))
                ->shape()
                .byte_size() *
            updated;
  }
  for (int64_t i = updated; i < instruction.operand_count(); ++i) {
    bytes += fusion != nullptr ? BytesRead(*instruction.callee()->parameter(i))
                               : instruction.operand(i)->shape().byte_size();
  }
  return {Flops(instruction), static_cast<double>(bytes)};
}

}  // namespace kiln
