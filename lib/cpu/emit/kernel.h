// The emitters for each kind of fusion, and the function around them.
#ifndef KILN_CPU_EMIT_KERNEL_H_
#define KILN_CPU_EMIT_KERNEL_H_

#include <optional>
#include <string>

#include "cpu/emit/extents.h"
#include "cpu/loop_plan.h"
#include "object/kernel.h"

namespace kiln::cpu {

// The parameters of every kernel.
inline std::vector<Scalar> KernelSignature() {
  return {Scalar::kPointer, Scalar::kS64, Scalar::kS64, Scalar::kPointer};
}

// The loops that store a fused expression. There is a destination for each array of the value. The
// work is shared out if `tasks` is given and there is enough of it.
void EmitFill(Generator& generator, const Fill& fill, const std::vector<Buffer>& destinations,
              Tasks* tasks = nullptr, const Portion& portion = {});
// WholeFill, or of one part, as far as it is needed.
Fill LimitedFill(Loops& loops, const HloInstruction& value, const Limits& limits,
                 const Part& part = {1});
// What the limits, and the masks under its reductions, leave of a fusion's work.
Portion PortionOf(Generator& generator, const HloInstruction& fusion, const Limits& limits);

// A dot or convolution on register tiles. A tile's sums stay in registers while it broadcasts
// elements of the left operand, where they lie, against vectors of the right one. What the fusion
// does after its contraction is applied to each strip of tiles while that is in the first-level
// cache.
//
// Given a part, which is a run of a dot's batches and rows, it does that and adds no tasks.
//
// Requires: a convolution has no padding and no base dilation.
void EmitContraction(Generator& generator, const HloInstruction& fusion, const Limits& limits,
                     const Buffer& result, Tasks& tasks,
                     const std::optional<Part>& part = std::nullopt);

// `op` is a dynamic-update-slice or a scatter, and `results` already hold the arrays it changes.
void EmitUpdate(Generator& generator, const HloInstruction& op, const Limits& limits,
                const std::vector<Buffer>& results, Tasks& tasks);

// Takes each block of rows through all the stages while it is in cache. A stage that is no result
// of the fusion keeps only its current block, in scratch memory.
void EmitRows(Loops& loops, const HloInstruction& fusion, const std::vector<Buffer>& operands,
              const std::vector<Buffer>& results, Tasks& tasks);

// Whichever of the emitters suits its kind.
void EmitFusion(Loops& loops, const HloInstruction& fusion, const std::vector<Buffer>& operands,
                const std::vector<Buffer>& results, Tasks& tasks);

// Adds to `code` the function that runs `fusion`. The last is as in object::Kernel.
object::Kernel EmitKernel(Code& code, const HloInstruction& fusion, const std::string& symbol,
                          const Dims& skipped_bytes);

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_KERNEL_H_
