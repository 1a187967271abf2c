// Stable sorts of arrays of indices.
#ifndef KILN_CPU_EMIT_SORT_INDICES_H_
#define KILN_CPU_EMIT_SORT_INDICES_H_

#include <cstdint>
#include <functional>

#include "cpu/emit/emit.h"

namespace kiln::cpu {

// Sorts `count` kS64 indices by a comparison, using a `spare` array of the same size. Returns the
// array that has the result, which is a permutation even if `precedes` is inconsistent.
Value MergeSort(Value indices, Value spare, int64_t count,
                const std::function<Value(Value a, Value b)>& precedes);

// Sorts `count` kU32 indices in place, by the kS32 that each picks out of `words`. Linear in
// `count`, which is at least 1 and below 2^31.
void SortByWords(Value indices, Value count, Value words, Value scratch);
int64_t SortByWordsScratchBytes(int64_t largest_count);

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_SORT_INDICES_H_
