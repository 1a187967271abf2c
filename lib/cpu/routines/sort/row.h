// One row of a sort by keys: from its elements to items, and from sorted items to its results.
#ifndef KILN_CPU_ROUTINES_SORT_ROW_H_
#define KILN_CPU_ROUTINES_SORT_ROW_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/code/primitives.h"
#include "cpu/routines/sort/spec.h"

namespace kiln::cpu {

// An item that cannot hold all its keys has (word - least) >> shift, of one of their words.
struct WordScale {
  Value least, shift;  // kU64.
};

class SortRow {
 public:
  // `operands` and `results` are the kernel's. Only Finish needs the latter. Only the first
  // `length` elements take part.
  SortRow(Loops& loops, const SortSpec& spec, const std::vector<Buffer>& operands,
          const std::vector<Buffer>& results, const Affine& row, const Affine& length);
  // `ranges` is an s32[2,count]: the starts and ends of the only places that anything reads.
  void WantOnly(Value ranges, int count);

  // Finds the scale of the first word, if the items need one.
  WordScale Measure();
  void SetScale(const WordScale& scale) { scale_ = scale; }

  Value length() const { return length_; }
  Value LeadingWords(Value first, int lanes) const { return Words(first, lanes)[0]; }
  Value Items(Value first, int lanes) const;
  // Writes the item of each element in a range, at its place. If the range is shorter than a
  // vector, it starts the row, and some items after it are written too.
  void StoreItems(Value items, Value begin, Value end) const;

  Value IsWanted(Value begin, Value end) const;
  // Takes the items that belong in a range of places, in any order, and fills that range of the
  // results. Items with the same bits of keys must all be there. There are no more than `most`.
  void Finish(Value items, Value spare, Value begin, Value end, int64_t most) const;

 private:
  Values Elements(Value first, int lanes) const;
  Values Words(Value first, int lanes) const { return WordsOf(spec_, Elements(first, lanes)); }
  Value Positions(Value first, int lanes) const;
  Value Item(Value word, Value index, const WordScale& scale) const;
  Value IndexOf(Value item) const { return item & LowBits(index_bits_); }
  WordScale ScaleFor(Value least, Value most) const;

  void SortByAllWords(Value items, Value spare, Value begin, Value end, int64_t most) const;
  Value NextTie(Value items, Value begin, Value end) const;
  Values Refine(Value items, Value spare, Value begin, Value end) const;

  void StoreResults(Value items, Value first) const;
  void RestoreTies(Value item) const;

  Code& code_;
  const SortSpec& spec_;
  Values operands_, results_;
  Value length_, ranges_, starts_, ends_;
  WordScale scale_;
  std::optional<PlainKey> plain_ = spec_.PlainItem();
  ItemType type_ = spec_.item_type();
  int index_bits_ = spec_.index_bits();
  int lanes_ = static_cast<int>(std::min<int64_t>(code_.target().lanes, spec_.length));
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_SORT_ROW_H_
