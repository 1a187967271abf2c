// Which contractions run on register tiles, and what lies around them.
#ifndef KILN_CPU_TILES_H_
#define KILN_CPU_TILES_H_

#include "analysis/contraction.h"
#include "analysis/sources.h"
#include "passes/fusion/epilogue.h"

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

// The parameter that holds the rows of a dot one after another and serves nothing else, or null.
const HloInstruction* RowsIn(const HloInstruction& contraction);

}  // namespace kiln::cpu

#endif  // KILN_CPU_TILES_H_
