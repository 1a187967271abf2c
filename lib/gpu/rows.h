// The reductions that groups of threads share, as fusion and the emitters both see them.
#ifndef KILN_GPU_ROWS_H_
#define KILN_GPU_ROWS_H_

#include <cstdint>
#include <vector>

#include "analysis/reads.h"

namespace kiln::gpu {

// Whether the threads of a group may share the terms of one result.
bool IsLongReduction(const HloInstruction& op);
// Whether a reduction's terms lie near each other, so that neighbouring threads should take
// neighbouring terms and not neighbouring results.
bool RunsAlongTerms(const HloInstruction& reduction);

// How many of the first `variables`, made in their order, `index` needs; -1 if it needs a later
// one.
int64_t LeadingVariables(const Index& index, const Index& variables);

// A kernel's rows are the first `rank` dimensions of its value. The long reductions that have one
// result for each are the work of a group of threads.
struct Rows {
  int64_t rank = 0;
  std::vector<const HloInstruction*> reductions;  // Operands first.
};
Rows RowsOf(const HloInstruction& value);

}  // namespace kiln::gpu

#endif  // KILN_GPU_ROWS_H_
