// Recognises the scans that are cumulative ops, such as a running sum.
#ifndef KILN_IR_CUMULATIVE_H_
#define KILN_IR_CUMULATIVE_H_

#include <optional>

#include "kiln/computation.h"

namespace kiln {

// The op, if the scan is associative and each step both gives and carries one commutative op of its
// one input and its one carry.
std::optional<Opcode> CumulativeOpcode(const HloInstruction& scan);

}  // namespace kiln

#endif  // KILN_IR_CUMULATIVE_H_
