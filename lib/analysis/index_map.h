// Which elements of its operands one element of an instruction reads.
#ifndef KILN_ANALYSIS_INDEX_MAP_H_
#define KILN_ANALYSIS_INDEX_MAP_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "analysis/affine.h"
#include "kiln/instruction.h"

namespace kiln {

// They hold where none of them is negative. One that always holds is left out.
using Conditions = std::vector<Affine>;

struct OperandRead {
  int64_t operand;
  Index index;
};

// Reads that happen together, where the conditions hold.
struct ReadCase {
  Conditions conditions;
  std::vector<OperandRead> reads;
};

// Stands for the integer at `index` of `source`, clamped to [0, max].
using StartFn =
    std::function<Affine(const HloInstruction& source, const Index& index, int64_t max)>;

// Whether each element of the result is an element of an operand.
bool MovesData(Opcode opcode);
// Whether each element of the result combines many: reduce, reduce-window, dot and convolution.
bool Reduces(Opcode opcode);
// Whether CasesAt describes it, so that it can be computed element by element where it is used.
bool HasIndexMap(const HloInstruction& instruction);

// The dimensions that index an instruction: its own, or those of each array in its tuple.
const Dims& IndexDims(const HloInstruction& instruction);
// The dimensions of each of `rows` equal, contiguous parts of an array, if such a part is a box.
std::optional<Dims> RowDims(Dims dims, int64_t rows);
Index IndexInRow(const Dims& dims, int64_t rows, const Affine& row, const Index& within);
// The loops that a reducing op runs for each element, outermost first. Other ops have none.
Dims InnerDims(const HloInstruction& instruction);

// The dimensions of a contraction's right operand that those loops run over.
Dims DepthDims(const HloInstruction& contraction);

// What the element at `index` reads, at step `inner` of its inner loops. The first case whose
// conditions hold applies; cases that never can are left out. An op that moves data always has one
// that applies. A reducing op skips a step that has none. Its initial values are not listed.
std::vector<ReadCase> CasesAt(const HloInstruction& instruction, const Index& index,
                              const Index& inner, const StartFn& start);

}  // namespace kiln

#endif  // KILN_ANALYSIS_INDEX_MAP_H_
