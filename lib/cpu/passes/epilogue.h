// What a tiled contraction can compute while its results are still in cache.
#ifndef KILN_CPU_PASSES_EPILOGUE_H_
#define KILN_CPU_PASSES_EPILOGUE_H_

#include <functional>
#include <vector>

#include "kiln/instruction.h"

namespace kiln::cpu {

// The contraction and the longest run of ops after it, operands first, in which each element comes
// from one element of the contraction and only the last op has users outside. `position` gives each
// instruction's place in a topological order, or -1 if it is not available.
std::vector<HloInstruction*> FindEpilogue(
    HloInstruction& contraction, const std::function<int64_t(const HloInstruction&)>& position);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_EPILOGUE_H_
