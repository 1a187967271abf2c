#include <utility>
#include <vector>

#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/builder.h"
#include "kiln/computation.h"
#include "passes/expand/expand.h"
#include "passes/passes.h"

namespace kiln {
namespace {

// The dimensions in the order of memory, slowest first. Empty if that is their own order.
Dims MemoryOrder(const std::vector<Dims>& layouts, int64_t array) {
  if (layouts.empty()) return {};
  const Dims order(layouts[array].rbegin(), layouts[array].rend());
  return IsIdentity(order) ? Dims() : order;
}

// An array of the same shape whose row-major bytes are those of `x` in `order`.
Op ToMemory(Builder& b, Op x, const Dims& order) {
  return order.empty() ? x : b.Reshape(b.Transpose(x, order), x->dims());
}

// Undoes ToMemory for each array of `x`, the first of which is the result's `leaf`th.
Op FromMemory(Builder& b, Op x, const std::vector<Dims>& layouts, int64_t& leaf) {
  if (x == nullptr || x->shape().is_token()) return x;
  if (x->shape().is_tuple()) {
    Ops elements;
    for (int64_t i = 0; i < std::ssize(x->shape().elements()); ++i) {
      elements.push_back(FromMemory(b, b.GetTupleElement(x, i), layouts, leaf));
    }
    return b.Tuple(elements);
  }
  const Dims order = MemoryOrder(layouts, leaf++);
  if (order.empty()) return x;
  return b.Transpose(b.Reshape(x, Pick(x->dims(), order)), InversePermutation(order));
}

absl::Status LowerLayouts(HloInstruction& call) {
  HloComputation& computation = call.parent();
  Builder b(computation);
  CustomCallAttrs& attrs = call.mutable_attrs<CustomCallAttrs>();
  const std::vector<Dims> operand_layouts = std::exchange(attrs.operand_layouts, {});
  const std::vector<Dims> result_layouts = std::exchange(attrs.result_layouts, {});

  Ops operands;
  for (int64_t i = 0; i < call.operand_count(); ++i) {
    operands.push_back(ToMemory(b, call.operand(i), MemoryOrder(operand_layouts, i)));
  }
  KILN_RETURN_IF_ERROR(At(call, b.status()));
  int64_t leaf = 0;
  Op result = FromMemory(b, computation.AddClone(call, operands), result_layouts, leaf);
  KILN_RETURN_IF_ERROR(At(call, b.status()));
  call.ReplaceAllUsesWith(result);
  computation.Remove(&call);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> LowerCustomCallLayouts(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    for (HloInstruction* instruction : computation->PostOrder()) {
      const auto* call = instruction->attrs_if<CustomCallAttrs>();
      if (call == nullptr || ExpandsCustomCall(call->target)) continue;
      if (call->operand_layouts.empty() && call->result_layouts.empty()) continue;
      KILN_RETURN_IF_ERROR(LowerLayouts(*instruction));
      changed = true;
    }
  }
  return changed;
}

}  // namespace kiln
