// What a kernel is to sort, and the items that stand for the elements while it does.
#ifndef KILN_CPU_ROUTINES_SORT_SPEC_H_
#define KILN_CPU_ROUTINES_SORT_SPEC_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "cpu/routines/sort/keys.h"
#include "cpu/routines/sort/quicksort.h"

namespace kiln::cpu {

struct SortSpec {
  static constexpr int64_t kPositions = -1, kZeros = -2;
  struct Array {
    ElementType type;
    // Of the kernel, or else kZeros, or kPositions: each element is its own place in the row.
    int64_t operand;
  };

  const HloInstruction* op;  // A sort of the last dimension, or a topk.
  std::vector<Array> arrays;
  Dims results;  // Which array each result of the kernel is.
  int64_t rows, length;
  int64_t kept;  // A row of a result has the first this many elements.
  std::vector<SortKey> keys;
  // By dimension of the op, the operand of a step that says where that ends in this call. Nothing
  // is read or written beyond.
  std::map<int64_t, int64_t> sizes;

  // Where the only key is also the only result, an item is that key. Otherwise it has the keys'
  // bits above the element's index, so that no two tie.
  std::optional<PlainKey> PlainItem() const;
  ItemType item_type() const;
  int index_bits() const;
  // If not, an item has only the leading bits that fit.
  bool ItemHoldsKeys() const;
};

// The size at which a sort's first key puts the rest of each row last, or null. That key is the
// last operand, a mask of zeros with ones.
HloInstruction* SizeOfRows(const SortSpec& spec);

// Of a sort or topk, or of a step that does some of one's work. Nothing if it has no keys.
std::optional<SortSpec> SpecOf(const HloInstruction& op);

// The elements of each array as memory has them, from `offset` on in the `operands`. `positions`,
// a kS32, says where they are in their rows.
Values LoadElements(const SortSpec& spec, const Values& operands, Value offset, int lanes,
                    Value positions);
// The OrderedBits of their keys, joined into as few words as hold them.
Values WordsOf(const SortSpec& spec, const Values& elements);
// As memory has the elements that plain items stand for.
Value PlainElements(const SortSpec& spec, Value items);
// As memory has an array of positions.
Value PositionBits(ElementType type, Value positions);
// Between an unsigned word and the signed one that has the same order.
Value FlipSign(Value word);

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_SORT_SPEC_H_
