#include <algorithm>

#include "cpu/passes/lower.h"
#include "kiln/rewrite.h"
#include "passes/fusion/hazards.h"
#include "passes/match.h"

namespace kiln::cpu {
namespace {

Op ConcatenateWithEdges(Rewriter& b, HloInstruction& op) {
  Op array = op.operand(0), result = op.operand(1);
  if (2 * result->shape().element_count() < array->shape().element_count()) return nullptr;
  const int64_t rank = array->shape().rank();
  SliceAttrs covered = {{}, {}, Dims(rank, 1)};
  for (int64_t d = 0; d < rank; ++d) {
    const std::optional<double> start = SplatValue(op.operand(2 + d));
    if (!start) return nullptr;
    const double last = array->dims()[d] - result->dims()[d];
    covered.starts.push_back(static_cast<int64_t>(std::clamp(*start, 0.0, last)));
    covered.limits.push_back(covered.starts[d] + result->dims()[d]);
  }
  if (!Hazards({&op}).ReadsDestination(*result, op)) return nullptr;

  for (int64_t d = rank - 1; d >= 0; --d) {
    SliceAttrs before = covered, after = covered;
    before.limits[d] = covered.starts[d];
    after.starts[d] = covered.limits[d];
    before.starts[d] = covered.starts[d] = 0;
    after.limits[d] = covered.limits[d] = array->dims()[d];
    Ops parts = {result};
    if (before.limits[d] > 0) parts.insert(parts.begin(), b.Slice(array, before));
    if (after.starts[d] < after.limits[d]) parts.push_back(b.Slice(array, after));
    if (parts.size() > 1) result = b.Concatenate(parts, d);
  }
  return result;
}

}  // namespace

absl::StatusOr<bool> LowerLargeUpdates(HloModule& module, const PassOptions& options) {
  return ApplyRules({{Opcode::kDynamicUpdateSlice, ConcatenateWithEdges}}, Computations(module),
                    options);
}

}  // namespace kiln::cpu
