// Which array in memory a value mostly is.
#ifndef KILN_ANALYSIS_SOURCES_H_
#define KILN_ANALYSIS_SOURCES_H_

#include "kiln/instruction.h"

namespace kiln {

// A convert, reshape, transpose, reverse or slice.
bool IsRearrangement(const HloInstruction& instruction);
// What `value` is made from by rearrangements and dynamic slices.
const HloInstruction& SourceOf(const HloInstruction& value);

// Of the arrays in memory that views and a short formula make `value` from, the largest.
const HloInstruction& BulkOf(const HloInstruction& value);
// The operand that leads there. `value` is not that array itself.
int64_t OperandWithBulk(const HloInstruction& value);

}  // namespace kiln

#endif  // KILN_ANALYSIS_SOURCES_H_
