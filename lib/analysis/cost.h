// Rough costs, in cycles of one core, that fusion and loop planning compare.
#ifndef KILN_ANALYSIS_COST_H_
#define KILN_ANALYSIS_COST_H_

#include <cstdint>

#include "analysis/affine.h"
#include "kiln/instruction.h"

namespace kiln {

// The arithmetic for one register of results; for a reducing op, for one step of its inner loops.
double OpCycles(const HloInstruction& instruction);

// Whether the lanes of an access lie at known distances, close enough to be read as one vector and
// shuffled.
bool IsCompact(const Affine& offset);
bool IsContiguous(const Affine& offset);
// One load or store of all the lanes of `offset`, from a near cache.
double AccessCycles(const Affine& offset, int native_lanes);

}  // namespace kiln

#endif  // KILN_ANALYSIS_COST_H_
