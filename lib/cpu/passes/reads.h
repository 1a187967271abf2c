// How a loop or contraction fusion reads its operands, relative to what it writes.
#ifndef KILN_CPU_PASSES_READS_H_
#define KILN_CPU_PASSES_READS_H_

#include <cstdint>
#include <vector>

#include "kiln/instruction.h"

namespace kiln::cpu {

// Whether it is a loop, row or dot fusion of one array, and can run as `rows` equal parts. A dot's
// parts are runs of its batches and rows.
bool DividesInto(const HloInstruction& fusion, int64_t rows);

// With the fusion and an array both cut into `rows` equal parts, whether each part of the one
// touches only the same part of the other: for each operand, and for the result.
std::vector<bool> ReadsOwnRow(const HloInstruction& fusion, int64_t rows);
bool WritesOwnRow(const HloInstruction& fusion, int64_t rows);

// The most parts that a fusion can be cut into before a main input is read in runs shorter than a
// few cache lines, as happens to a transpose or a sum of columns, or is packed too often.
int64_t MostUsefulRows(const HloInstruction& fusion);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_READS_H_
