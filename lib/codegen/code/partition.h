// Moves lanes by a mask that is known only when the code runs.
#ifndef KILN_CODEGEN_CODE_PARTITION_H_
#define KILN_CODEGEN_CODE_PARTITION_H_

#include "codegen/code/code.h"

namespace kiln::codegen {

// The lanes that Partition takes: a register's, or 1 if the target has no variable shuffle.
int PartitionLanes(const Target& target, Scalar type);

// The lanes of `a` where `mask` holds, and then the others, each in any order. `a` is a kS32 or a
// kS64, and has one lane or PartitionLanes.
Value Partition(Value a, Value mask);

// In how many of its lanes, at most 64, `mask` holds. A kS64.
Value CountTrue(Value mask);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_CODE_PARTITION_H_
