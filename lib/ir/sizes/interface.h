// What a module's symbolic shapes say of the buffers of a call.
#ifndef KILN_IR_SIZES_INTERFACE_H_
#define KILN_IR_SIZES_INTERFACE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ir/sizes/boundary.h"
#include "kiln/module.h"

namespace kiln {

inline bool SpreadsOrCompacts(const HloInstruction& op) {
  return IsCallOf(op, kSpreadTarget) || IsCallOf(op, kCompactTarget);
}

// Whether that argument or result may have less room than its bound.
inline bool IsDense(const std::map<int64_t, SymbolicShapes::Array>& side, int64_t number) {
  const auto found = side.find(number);
  return found != side.end() && !found->second.is_padded;
}

// Such as "f32[batch,4]", for that argument or result, whose shape at the bounds is `bound`.
std::string SymbolicShapeText(const std::map<int64_t, SymbolicShapes::Array>& side, int64_t number,
                              const Shape& bound);

// The number in the C ABI of the array at `index` in `shape`.
int64_t LeafNumber(const Shape& shape, const ShapeIndex& index);

// For each array of these values, what makes it: their tuples are looked into, and no other op.
std::vector<HloInstruction*> MakersOf(const std::vector<HloInstruction*>& values);

// Whether `op` touches only the room that a dense array has, if that is this operand or result.
bool KeepsToOperandRoom(const HloInstruction& op, int64_t operand);
bool KeepsToResultRoom(const HloInstruction& op, int64_t result);

absl::Status VerifySpreadOrCompact(const HloInstruction& call);
// Requires: all else in the module is verified.
absl::Status VerifySymbolicShapes(const HloModule& module);

}  // namespace kiln

#endif  // KILN_IR_SIZES_INTERFACE_H_
