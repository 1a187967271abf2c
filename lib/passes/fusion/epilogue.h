// What follows a tiled contraction in its kernel.
#ifndef KILN_PASSES_FUSION_EPILOGUE_H_
#define KILN_PASSES_FUSION_EPILOGUE_H_

#include <functional>
#include <vector>

#include "analysis/contraction.h"

namespace kiln {

// Where `value`, which follows `contraction` through elementwise ops, reshapes and transposes, has
// the element that is made from the contraction's element at `index`.
Index IndexAfter(const HloInstruction& contraction, Index index, const HloInstruction& value);

// The contraction that a fusion of kind kContraction runs on tiles.
const HloInstruction& TiledContractionIn(const HloInstruction& fusion);

// What a tiled contraction can compute while its results are at hand: the contraction and
// the longest run of ops after it, operands first, in which each element comes from one element of
// the contraction and only the last op has users outside. `position` gives each instruction's place
// in a topological order, or -1 if it is not available.
std::vector<HloInstruction*> FindEpilogue(
    HloInstruction& contraction, const std::function<int64_t(const HloInstruction&)>& position);

}  // namespace kiln

#endif  // KILN_PASSES_FUSION_EPILOGUE_H_
