// Contractions that multiply integers, and scale the sum of each block of depth.
#ifndef KILN_CPU_PASSES_SCALED_BLOCKS_H_
#define KILN_CPU_PASSES_SCALED_BLOCKS_H_

#include <optional>

#include "cpu/machine.h"
#include "kiln/builder.h"

namespace kiln::cpu {

struct IntegerWeights {
  // The range of their codes, which is that of a byte at most.
  int64_t least, most;
  // Along the depth, what decodes them changes only at multiples of this.
  int64_t run;
};

struct Blocks {
  // As Tiling's scale_block and depth_group.
  int64_t length, group;
  // Codes are stored in this type, with the offset added.
  ElementType codes;
  int64_t offset;
};

// Nothing if the machine would gain nothing.
std::optional<Blocks> ChooseBlocks(const HloInstruction& contraction, const IntegerWeights& weights,
                                   const Machine& machine);

// Writes the left operand as the integers and scales that its Tiling asks for. A block that is not
// finite becomes NaN.
void RoundInput(Builder& b, HloInstruction& contraction);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_SCALED_BLOCKS_H_
