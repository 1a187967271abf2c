// Contractions for the instructions that multiply several narrow elements and add them into a lane.
#ifndef KILN_CPU_PASSES_DEPTH_GROUPS_H_
#define KILN_CPU_PASSES_DEPTH_GROUPS_H_

#include <map>

#include "cpu/machine.h"
#include "kiln/builder.h"
#include "kiln/pass.h"
#include "passes/weights/quantize.h"

namespace kiln::cpu {

// Whether the machine has such an instruction for a tiled contraction, and it pays. If so, this
// gives its operands the types that the instruction takes.
bool NarrowForGroups(Builder& b, Op contraction, const Machine& machine, const Narrowing& narrowing,
                     const PassOptions& options);

// What is made of a right operand, by its id and depth dimensions, for contractions that share it.
struct GroupedWeight {
  Op groups = nullptr, sums = nullptr;
};
using GroupedWeights = std::map<Dims, GroupedWeight>;

// Replaces such a contraction, which has no padding, by one with 32-bit results whose last depth
// dimension is one lane's group of factors. Bytes are then signed as the machine wants them.
absl::Status GroupDepth(Builder& b, Op contraction, const Machine& machine,
                        GroupedWeights& weights);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_DEPTH_GROUPS_H_
