#include "cpu/passes/lower.h"
#include "cpu/thresholds.h"
#include "passes/long_reductions.h"

namespace kiln::cpu {

absl::StatusOr<bool> LowerReductions(HloModule& module, const PassOptions& options) {
  return SplitLongReductions(module, options, [](const HloInstruction&, int64_t stride) {
    return stride <= kNearStride ? kLongestContiguous / stride : kLongestStrided;
  });
}

}  // namespace kiln::cpu
