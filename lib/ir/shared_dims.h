// Which dimensions an op runs along in step with its operands.
#ifndef KILN_IR_SHARED_DIMS_H_
#define KILN_IR_SHARED_DIMS_H_

#include "ir/limits.h"
#include "kiln/builder.h"

namespace kiln {

inline constexpr int64_t kUnshared = -1, kFirstCombined = kMaxRank;

// A label for each dimension of an operand. It is the dimension of the result whose every index
// reads only the same index of the operand; or, from kFirstCombined on, one along which the op
// combines or orders elements; or else kUnshared. The attributes must fit the operands' ranks.
Dims SharedDims(Opcode opcode, const Attrs& attrs, const Ops& operands, int64_t operand);

inline Dims SharedDims(const HloInstruction& op, int64_t operand) {
  return SharedDims(op.opcode(), op.attrs(), op.operands(), operand);
}

inline bool IsOfResult(int64_t label) { return label >= 0 && label < kFirstCombined; }

}  // namespace kiln

#endif  // KILN_IR_SHARED_DIMS_H_
