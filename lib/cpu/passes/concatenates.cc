#include "cpu/passes/concatenates.h"

#include <algorithm>

#include "analysis/call_graph.h"
#include "cpu/thresholds.h"
#include "kiln/rewrite.h"
#include "passes/forget_steps.h"

namespace kiln::cpu {
namespace {

Op AsUpdates(Rewriter& b, HloInstruction& concatenate) {
  const Ops& parts = concatenate.operands();
  if (std::ssize(parts) <= kWidestConcatenate) return nullptr;
  const int64_t dim = concatenate.attrs<IndexAttrs>().index;
  Op result = b.Make(Opcode::kCustomCall, concatenate.shape(), {}, BlankAttrs());
  Ops corner(concatenate.shape().rank(), b.Integer(ElementType::kS64, 0));
  for (int64_t first = 0, filled = 0; first < std::ssize(parts); first += kConcatenatedRun) {
    const int64_t end = std::min(first + kConcatenatedRun, std::ssize(parts));
    Op run = b.Concatenate(Ops(parts.begin() + first, parts.begin() + end), dim);
    corner[dim] = b.Integer(ElementType::kS64, filled);
    result = b.DynamicUpdateSlice(result, run, corner);
    filled += run->dims()[dim];
  }
  return result;
}

}  // namespace

absl::StatusOr<bool> SplitWideConcatenates(HloModule& module, const PassOptions& options) {
  return ApplyRules({{Opcode::kConcatenate, AsUpdates}}, ControlFlowComputations(module), options);
}

}  // namespace kiln::cpu
