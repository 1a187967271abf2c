// What a module's symbolic shapes say of the buffers of a call.
#ifndef KILN_IR_SIZES_INTERFACE_H_
#define KILN_IR_SIZES_INTERFACE_H_

#include <cstdint>
#include <map>
#include <string>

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

absl::Status VerifySpreadOrCompact(const HloInstruction& call);
// Requires: all else in the module is verified.
absl::Status VerifySymbolicShapes(const HloModule& module);

}  // namespace kiln

#endif  // KILN_IR_SIZES_INTERFACE_H_
