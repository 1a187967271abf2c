// Which bytes of its operands an instruction names, hands on or may overwrite.
#ifndef KILN_ANALYSIS_VIEWS_H_
#define KILN_ANALYSIS_VIEWS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "kiln/dataflow.h"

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

// For each leaf of a loop's state, whether its body returns it untouched.
std::vector<bool> ForwardedLeaves(const Dataflow& body);

// For each callee of a control-flow op, the input that is its first parameter leaf.
std::vector<int64_t> FirstInputs(const Dataflow& flow, const HloInstruction& op);

// Whether the definer of `value` may write it over `old_value`, which it reads.
bool MayOverwrite(const Dataflow& flow, int64_t value, int64_t old_value);

}  // namespace kiln

#endif  // KILN_ANALYSIS_VIEWS_H_
