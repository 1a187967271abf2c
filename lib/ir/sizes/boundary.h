// The custom calls between a caller's dense arrays and the module's, which keep the strides of
// their bounds.
//
// The operands are an array and, as an s64[] within its bound, the size of each dimension. The
// result has the array's shape. A dense array has its elements first, in row-major order, and what
// follows them is not the module's to read or write.
#ifndef KILN_IR_SIZES_BOUNDARY_H_
#define KILN_IR_SIZES_BOUNDARY_H_

#include <string_view>

#include "kiln/instruction.h"

namespace kiln {

// Spreads out a dense argument, and is its only user. What lies past the sizes is arbitrary.
inline constexpr std::string_view kSpreadTarget = "kiln.spread";
// Makes a dense result, which nothing else uses. The backend config is the result's number.
inline constexpr std::string_view kCompactTarget = "kiln.compact";

inline bool IsCallOf(const HloInstruction& op, std::string_view target) {
  const auto* call = op.attrs_if<CustomCallAttrs>();
  return call != nullptr && call->target == target;
}

}  // namespace kiln

#endif  // KILN_IR_SIZES_BOUNDARY_H_
