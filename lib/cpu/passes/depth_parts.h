// Threads for a dot or convolution that has few results and a long depth.
#ifndef KILN_CPU_PASSES_DEPTH_PARTS_H_
#define KILN_CPU_PASSES_DEPTH_PARTS_H_

#include "cpu/machine.h"
#include "kiln/builder.h"

namespace kiln::cpu {

// Where its results make too few tasks, replaces it by the sum of a batch of its kind, each over a
// part of the depth.
void SplitLongDepth(Builder& b, Op contraction, const Machine& machine);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_DEPTH_PARTS_H_
