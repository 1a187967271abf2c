#include "gpu/code_size.h"

#include <algorithm>

#include "analysis/index_map.h"
#include "gpu/thresholds.h"
#include "ir/dims.h"

namespace kiln::gpu {

int64_t OpsIn(const HloComputation& computation) {
  int64_t count = 0;
  for (const HloInstruction* op : computation.PostOrder()) {
    count += IsExpensive(op->opcode()) ? kOpsOfExpensive : 1;
    for (const HloComputation* callee : op->callees()) count += OpsIn(*callee);
  }
  return count;
}

int64_t UnrolledOpsIn(const HloComputation& body) {
  int64_t copies = 1;
  for (const HloInstruction* op : body.PostOrder()) {
    if (const int64_t steps = Product(InnerDims(*op)); steps <= kShortReduction)
      copies = std::max(copies, steps);
  }
  return copies * OpsIn(body);
}

}  // namespace kiln::gpu
