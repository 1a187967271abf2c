// The sizes that Kiln computes with.
#ifndef KILN_IR_SIZES_LIMITS_H_
#define KILN_IR_SIZES_LIMITS_H_

#include <cstdint>

#include "kiln/sizes.h"

namespace kiln {

// In characters, and in magnitude. Two such sizes multiply quickly, and any part of one fits s64.
inline constexpr int64_t kLongestSize = 1024, kLargestSize = int64_t{1} << 48;

inline bool IsManageable(const Size& size) {
  if (size.ToString().size() > kLongestSize) return false;
  const Size::Range range = size.range();
  return range.least >= -kLargestSize && range.most <= kLargestSize;
}

}  // namespace kiln

#endif  // KILN_IR_SIZES_LIMITS_H_
