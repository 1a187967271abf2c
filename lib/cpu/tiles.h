// Which contractions run on register tiles, and what lies around them.
#ifndef KILN_CPU_TILES_H_
#define KILN_CPU_TILES_H_

#include <functional>
#include "analysis/contraction.h"
#include "analysis/sources.h"

namespace kiln::cpu {

// Whether register tiles pay. The rest are reductions like any other: depthwise convolutions, tiny
// products, and those that use each element of a matrix once, along its rows. Lowering records the
// answer in the contraction's Tiling.
bool ShouldTile(const HloInstruction& contraction);
// The part of that which its sizes decide, and which the emitter relies on.
bool FillsTiles(const HloInstruction& contraction);

inline int64_t DepthGroup(const HloInstruction& op) { return TilingOf(op).depth_group; }

// Whether its SourceOf is a constant.
inline bool IsWeight(const HloInstruction& value) { return SourceOf(value).is(Opcode::kConstant); }
// Whether it is made so from a constant, or from one of the layers that a loop takes from a stack.
bool IsKnown(const HloInstruction& weight);

// An operand as a view of the formula (convert(codes) - zero) * scale + shift. Any of the last
// three may be null.
struct Factor {
  const HloInstruction *formula, *codes, *zero = nullptr, *scale = nullptr, *shift = nullptr;
};
Factor FactorOf(const HloInstruction& operand);

// Where `value`, which follows `contraction` through elementwise ops, reshapes and transposes, has
// the element that is made from the contraction's element at `index`.
Index IndexAfter(const HloInstruction& contraction, Index index, const HloInstruction& value);

// The contraction that a fusion of kind kContraction runs on tiles.
const HloInstruction& TiledContractionIn(const HloInstruction& fusion);

// The parameter that holds the rows of a dot one after another and serves nothing else, or null.
const HloInstruction* RowsIn(const HloInstruction& contraction);

// What a tiled contraction can compute while its results are still in cache: the contraction and
// the longest run of ops after it, operands first, in which each element comes from one element of
// the contraction and only the last op has users outside. `position` gives each instruction's place
// in a topological order, or -1 if it is not available.
std::vector<HloInstruction*> FindEpilogue(
    HloInstruction& contraction, const std::function<int64_t(const HloInstruction&)>& position);

}  // namespace kiln::cpu

#endif  // KILN_CPU_TILES_H_
