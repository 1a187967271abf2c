// Dot and convolution on register tiles.
#ifndef KILN_CPU_EMIT_CONTRACTION_H_
#define KILN_CPU_EMIT_CONTRACTION_H_

#include <optional>

#include "cpu/emit/emit.h"
#include "cpu/emit/tasks.h"

namespace kiln::cpu {

// A tile's sums stay in registers while it broadcasts elements of the left operand, where they lie,
// against vectors of the right one. What the fusion does after its contraction is applied to each
// strip of tiles while that is in the first-level cache.
//
// Given a part, which is a run of a dot's batches and rows, it does that and adds no tasks.
//
// Requires: a convolution has no padding and no base dilation.
void EmitContraction(Generator& generator, const HloInstruction& fusion, const Buffer& result,
                     Tasks& tasks, const std::optional<Part>& part = std::nullopt);

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_CONTRACTION_H_
