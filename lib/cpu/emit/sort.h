// Kernels for sort and topk, with the comparator compiled in.
#ifndef KILN_CPU_EMIT_SORT_H_
#define KILN_CPU_EMIT_SORT_H_

#include <cstdint>
#include <functional>

#include "cpu/emit/emit.h"

namespace kiln::cpu {

// The scratch memory that ordering one row needs. `op` is a topk, or a sort of the last dimension.
int64_t SortScratchBytes(const HloInstruction& op);

// Orders one row. `operands` and `results` point at that row of each array, and do not overlap.
void EmitSortRow(Code& code, const HloInstruction& op, const Values& operands,
                 const Values& results, Value scratch);

// sort_indices.cc: stable sorts of arrays of indices.

// Sorts `count` kS64 indices by a comparison, using a `spare` array of the same size. Returns the
// array that has the result, which is a permutation even if `precedes` is inconsistent.
Value MergeSort(Value indices, Value spare, int64_t count,
                const std::function<Value(Value a, Value b)>& precedes);

// Sorts `count` kU32 indices in place, by the kS32 that each picks out of `words`. Linear in
// `count`, which is at least 1 and below 2^31.
void SortByWords(Value indices, Value count, Value words, Value scratch);
int64_t SortByWordsScratchBytes(int64_t largest_count);

// sort_keys.cc: recognises comparators that only compare keys, so that a sort need not call them.

struct SortKey {
  const HloInstruction* value;  // Depends on one of the two rows being compared, if on any.
  bool descending, total_order;
};

// The keys whose lexicographic order `comparator` is, most significant first, or none.
std::vector<SortKey> FindSortKeys(const HloComputation& comparator);

// How many words KeyWords gives.
int KeyWordCount(const SortKey& key);

// kS32 words, most significant first, whose ascending order is that of `value`. Outside the total
// order, where a comparator cannot place NaNs consistently, they go to the ends.
Values KeyWords(const SortKey& key, Value value);

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_SORT_H_
