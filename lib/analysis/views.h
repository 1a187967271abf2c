// Where the part that an instruction picks out lies in its operand.
#ifndef KILN_ANALYSIS_VIEWS_H_
#define KILN_ANALYSIS_VIEWS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "kiln/instruction.h"

namespace kiln {

int64_t LeafCount(const Shape& shape);

// For each element of a tuple, how many leaves come before it; then the total.
std::vector<int64_t> LeafStarts(const Shape& tuple);

// If a slice op takes one run of its operand's bytes, the offset of that run.
std::optional<int64_t> ContiguousOffset(const HloInstruction& slice);

// Whether its bytes are those of its operand.
bool KeepsBytes(const HloInstruction& op);

// Whether a custom call reads `op`, or a reshape of it. Its function may count on aligned arrays.
bool FeedsCustomCall(const HloInstruction& op);

}  // namespace kiln

#endif  // KILN_ANALYSIS_VIEWS_H_
