// Which contractions run on register tiles, and what lies around them.
#ifndef KILN_CPU_TILES_H_
#define KILN_CPU_TILES_H_

#include "analysis/contraction.h"

namespace kiln::cpu {

// Whether register tiles pay. The rest are reductions like any other: depthwise convolutions, tiny
// products, and those that use each element of a matrix once, along its rows.
bool UsesTiles(const HloInstruction& instruction);

// For a lowered contraction, how many products one step adds into a lane. Above 1, that is the size
// of its last depth dimension.
int64_t DepthGroup(const HloInstruction& contraction);

// A convert, reshape, transpose, reverse or slice.
bool IsRearrangement(const HloInstruction& instruction);
// The constant that `value` is made from by such ops and dynamic slices, or null.
const HloInstruction* WeightBehind(const HloInstruction& value);

// Where `value`, which follows `contraction` through elementwise ops, reshapes and transposes, has
// the element that is made from the contraction's element at `index`.
Index IndexAfter(const HloInstruction& contraction, Index index, const HloInstruction& value);

// The contraction that a fusion of kind kContraction runs on tiles.
const HloInstruction& TiledContractionIn(const HloInstruction& fusion);

}  // namespace kiln::cpu

#endif  // KILN_CPU_TILES_H_
