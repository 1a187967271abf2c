// A vector quicksort of integers, the *items*. Equal items cannot be told apart, so the result
// depends on nothing but their values.
#ifndef KILN_CPU_ROUTINES_SORT_QUICKSORT_H_
#define KILN_CPU_ROUTINES_SORT_QUICKSORT_H_

#include <cstdint>
#include <functional>

#include "cpu/emit/emit.h"

namespace kiln::cpu {

struct ItemType {
  Scalar scalar;  // kS32 or kS64.
  // Every item has the bits of a normal, positive f64. More processors have a minimum of those.
  bool is_float = false;
};

// Such items are this, plus a number of up to that many bits.
inline constexpr int kFloatItemBits = 61;
inline constexpr int64_t kLeastFloatItem = int64_t{1} << kFloatItemBits;

// This many items after the end of an array are read, and written back.
inline constexpr int64_t kItemPadding = 16;

inline Value Read(Value array, Scalar type, Value first, int lanes = 1) {
  return Load(Advance(array, type, first), type, lanes);
}
inline void Write(Value array, Value first, Value value) {
  Store(Advance(array, value.type(), first), value);
}

// Covers a range with vectors of `lanes`, which may overlap, or with single lanes if it is shorter.
void ForVectors(Value begin, Value end, int lanes,
                const std::function<void(Value first, int lanes)>& body);

// Between two arrays that do not overlap.
void CopyItems(Value from, Value to, Scalar type, Value begin, Value end);

// Works on two padded arrays. Items pass from one to the other and keep their range of places; a
// kS64 `side` is 0 for the first array and 1 for the second.
class Quicksort {
 public:
  Quicksort(ItemType type, Value items, Value spare) : type_(type), items_(items), spare_(spare) {}

  // The places that matter.
  struct Wanted {
    int64_t about;  // How many they are, which only sizes the code.
    std::function<Value(Value begin, Value end)> any_in;
  };
  // Sorts a range of the first array, of up to `most` items, as far as to fill the wanted places.
  // The items of the others are lost.
  void Sort(Value begin, Value end, int64_t most, const Wanted& wanted) const;

  struct Halves {
    Value middle, side;
  };
  // Puts the items that do not exceed `pivot` first.
  Halves Split(Value begin, Value end, Value side, Value pivot) const;

  Value Array(Value side) const;

 private:
  int64_t Least() const;
  int64_t Most() const;
  int RegisterLanes() const;
  Value ItemsAt(Value array, Value first, int lanes = 1) const;
  Value Comparable(Value items) const;
  Value InOrder(Value a, Value b) const;

  Value Distribute(Value from, Value to, Value begin, Value end, Value pivot, int lanes) const;
  Halves SplitLong(Value begin, Value end, Value side, Value pivot) const;
  Value IsSorted(Value array, Value begin, Value end) const;
  Value Ninther(Value array, Value begin, Value end) const;
  void SortShort(Value from, Value begin, Value end, int64_t most) const;

  ItemType type_;
  Value items_, spare_;
  Code& code_ = items_.code();
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_SORT_QUICKSORT_H_
