// Recognises comparators that only compare keys, so that a sort need not call them.
#ifndef KILN_CPU_ROUTINES_SORT_KEYS_H_
#define KILN_CPU_ROUTINES_SORT_KEYS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/emit/emit.h"

namespace kiln::cpu {

struct SortKey {
  // Depends on one of the two elements being compared, if on any. Null for the first array's.
  const HloInstruction* value = nullptr;
  ElementType type;
  bool descending, total_order;
};

// The keys whose lexicographic order `comparator` is, most significant first, or none.
std::vector<SortKey> FindSortKeys(const HloComputation& comparator);

// A key that is the element of one of the sorted arrays. Zeros may tie, and so may NaNs.
struct PlainKey {
  int64_t array;
  bool has_ties;
};
std::optional<PlainKey> AsPlainKey(const SortKey& key);

int KeyBits(const SortKey& key);

// A kU32 or kU64 of KeyBits bits, in the order of `value`. Outside the total order, where a
// comparator cannot place NaNs consistently, they go to the ends.
Value OrderedBits(const SortKey& key, Value value);
// The value that has these OrderedBits.
Value FromOrderedBits(const SortKey& key, Value bits);

// A number whose low `count` bits, at least one, are set.
inline uint64_t LowBits(int count) { return ~uint64_t{0} >> (64 - count); }

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_SORT_KEYS_H_
