#ifndef KILN_CPU_ROUTINES_ATTENTION_EMIT_H_
#define KILN_CPU_ROUTINES_ATTENTION_EMIT_H_

#include <vector>

#include "cpu/emit/extents.h"

namespace kiln::cpu {

// Emits a step of form.h. The limits are those of its computation's result.
//
// A task takes some rows of a group through their keys, a block at a time. Each row keeps its
// largest score so far, and its sums are rescaled when that grows, so no row of scores is stored.
void EmitAttention(Loops& loops, const HloInstruction& op, const Limits& limits,
                   const std::vector<Buffer>& operands, const std::vector<Buffer>& results,
                   Tasks& tasks);

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_ATTENTION_EMIT_H_
