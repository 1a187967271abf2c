// Kernels for sort and topk, with the comparator compiled in.
#ifndef KILN_CPU_EMIT_SORT_H_
#define KILN_CPU_EMIT_SORT_H_

#include <cstdint>

#include "cpu/emit/emit.h"
#include "kiln/instruction.h"

namespace kiln::cpu {

// The scratch memory that ordering one row needs. `op` is a topk, or a sort of the last dimension.
int64_t SortScratchBytes(const HloInstruction& op);

// Orders one row. `operands` and `results` point at that row of each array, and do not overlap.
void EmitSortRow(Code& code, const HloInstruction& op, const Values& operands,
                 const Values& results, Value scratch);

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_SORT_H_
