// Recognises comparators that only compare keys, so that a sort need not call them.
#ifndef KILN_CPU_EMIT_SORT_KEYS_H_
#define KILN_CPU_EMIT_SORT_KEYS_H_

#include <vector>

#include "cpu/emit/emit.h"
#include "kiln/computation.h"

namespace kiln::cpu {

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

#endif  // KILN_CPU_EMIT_SORT_KEYS_H_
