// Moves lanes in ways that are known only when the code runs.
#ifndef KILN_CODEGEN_CODE_PERMUTE_H_
#define KILN_CODEGEN_CODE_PERMUTE_H_

#include "codegen/code/code.h"

namespace kiln::codegen {

// The lanes that Partition takes: a register's, or 1 if the target has no variable shuffle.
int PartitionLanes(const Target& target, Scalar type);

// The lanes of `a` where `mask` holds, in order, and then the others in reverse. `a` is a kS32 or a
// kS64, and has one lane or PartitionLanes.
Value Partition(Value a, Value mask);

// Whether a table of `size` elements fits so few registers that LookUp beats Gather, for
// this many lanes.
bool IsSmallTable(const Target& target, Scalar type, int64_t size, int lookups);
// As Gather, but it reads the whole of such a table and shuffles that. `offsets` is a kS32 vector.
Value LookUp(Value table, Scalar type, int size, Value offsets);

// In how many of its lanes, at most 64, `mask` holds. A kS64.
Value CountTrue(Value mask);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_CODE_PERMUTE_H_
