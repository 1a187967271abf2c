#include "cpu/routines/sort/quicksort.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "codegen/code/permute.h"
#include "codegen/code/primitives.h"
#include "cpu/routines/sort/network.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

using enum Scalar;

// A range that is still to be sorted.
struct Range {
  Value begin, end, side;
  Value least, most;  // No item is outside these.
  Value tries;        // How many more times a pivot is taken from the items.

  Values Fields() const { return {begin, end, side, least, most, tries}; }
};

// Ranges on the stack, at places that count from 0.
class RangeStack {
 public:
  RangeStack(Code& code, int64_t capacity)
      : memory_(code.Allocate(capacity * kFields * sizeof(int64_t))) {}

  void Put(Value place, const Range& range) const {
    const Values fields = range.Fields();
    for (int i = 0; i < kFields; ++i) Store(Field(place, i), fields[i]);
  }
  Range Get(Value place) const {
    const auto field = [&](int i) { return Load(Field(place, i), kS64); };
    return {field(0), field(1), field(2), field(3), field(4), field(5)};
  }

 private:
  static constexpr int kFields = 6;
  Value Field(Value place, int i) const { return Advance(memory_, kS64, place * kFields + i); }

  Value memory_;
};

Value Median(Value a, Value b, Value c) { return Max(Min(a, b), Min(Max(a, b), c)); }

// Adds `step` to `start` for as long as the result `goes_on`.
Value Skip(Value start, int step, const std::function<Value(Value)>& goes_on) {
  return start.code().While(
      {start}, [&](const Values& at) { return goes_on(at[0]); },
      [&](const Values& at) { return Values{at[0] + step}; })[0];
}

}  // namespace

void ForVectors(Value begin, Value end, int lanes,
                const std::function<void(Value first, int lanes)>& body) {
  Code& code = begin.code();
  const Value is_long = end - begin >= lanes;
  const std::optional<int64_t> known = KnownInteger(is_long);
  if (known != 0) {
    code.For(begin, Select(is_long, end, begin), lanes,
             [&](Value i) { body(Min(i, end - lanes), lanes); });
  }
  if (known != 1) code.For(begin, Select(is_long, begin, end), 1, [&](Value i) { body(i, 1); });
}

void CopyItems(Value from, Value to, Scalar type, Value begin, Value end) {
  ForVectors(begin, end, 4 * from.code().target().lanes / ByteWidth(type), [&](Value i, int lanes) {
    Store(Advance(to, type, i), Load(Advance(from, type, i), type, lanes));
  });
}

int64_t Quicksort::Least() const { return type_.is_float ? kLeastFloatItem : ~Most(); }

int64_t Quicksort::Most() const {
  return type_.is_float ? 2 * kLeastFloatItem - 1 : type_.scalar == kS32 ? INT32_MAX : INT64_MAX;
}

int Quicksort::RegisterLanes() const { return 4 * code_.target().lanes / ByteWidth(type_.scalar); }

Value Quicksort::Array(Value side) const { return Select(Equal(side, 0), items_, spare_); }

Value Quicksort::ItemsAt(Value array, Value first, int lanes) const {
  return Load(Advance(array, type_.scalar, first), type_.scalar, lanes);
}

Value Quicksort::Comparable(Value items) const {
  return type_.is_float ? Bitcast(items, kF64) : items;
}

Value Quicksort::InOrder(Value a, Value b) const { return Comparable(a) <= Comparable(b); }

// Fills a range of at least `lanes` from both ends, and returns where they meet. A vector is stored
// whole at each end. What it spills into the gap is overwritten later, as the odd items go first.
// The large items are reversed, so half of a descending range is then sorted.
Value Quicksort::Distribute(Value from, Value to, Value begin, Value end, Value pivot,
                            int lanes) const {
  const auto put = [&](Value at, Value items) { Store(Advance(to, type_.scalar, at), items); };
  const Value odd = (end - begin) & (lanes - 1);
  Value front = begin, back = end;
  if (lanes > 1) {
    const Value items = ItemsAt(from, begin, lanes), is_small = InOrder(items, pivot);
    const Value is_odd = code_.Integers(type_.scalar, Sequence(0, lanes)) < Cast(odd, type_.scalar);
    put(begin, Partition(items, is_small & is_odd));
    put(end - lanes, Partition(items, is_small | ~is_odd));
    front = begin + CountTrue(is_small & is_odd);
    back = end - odd + (front - begin);
  }
  return code_.For(begin + odd, end, lanes, {front, back - lanes},
                   [&](Value i, const Values& ends) {
                     const Value items = ItemsAt(from, i, lanes), is_small = InOrder(items, pivot);
                     const Value parted = Partition(items, is_small), count = CountTrue(is_small);
                     put(ends[0], parted);
                     put(ends[1], parted);
                     return Values{ends[0] + count, ends[1] - lanes + count};
                   })[0];
}

// If most items are on their own side already, as in a nearly sorted range, they stay as they are.
Quicksort::Halves Quicksort::SplitLong(Value begin, Value end, Value side, Value pivot) const {
  const int lanes = RegisterLanes(), step = kMostLoopRegisters * lanes;
  const Value from = Array(side), to = Array(side ^ 1);
  // Whether a step of items is all small, or all large, and leaves a vector to distribute.
  const auto skips = [&](Value at, Value room, bool small) {
    const auto look = [&] {
      Value bound = Comparable(ItemsAt(from, at, lanes));
      for (int i = lanes; i < step; i += lanes) {
        const Value more = Comparable(ItemsAt(from, at + i, lanes));
        bound = small ? Max(bound, more) : Min(bound, more);
      }
      return Values{All(small ? bound <= Comparable(pivot) : bound > Comparable(pivot))};
    };
    const Value has_room = room >= step + lanes;
    return code_.IfElse(has_room, look, [&] { return Values{has_room}; })[0];
  };
  const Value first = Skip(begin, step, [&](Value i) { return skips(i, end - i, true); });
  const Value last = Skip(end, -step, [&](Value i) { return skips(i - step, i - first, false); });
  const Value stays = (last - first) * 2 < end - begin;
  const Value middle = Distribute(from, to, Select(stays, first, begin), Select(stays, last, end),
                                  pivot, PartitionLanes(code_.target(), type_.scalar));
  code_.If(stays, [&] { CopyItems(to, from, type_.scalar, first, last); });
  return {middle, Select(stays, side, side ^ 1)};
}

Quicksort::Halves Quicksort::Split(Value begin, Value end, Value side, Value pivot) const {
  const Values halves = code_.IfElse(
      end - begin < RegisterLanes(),
      [&] {
        return Values{Distribute(Array(side), Array(side ^ 1), begin, end, pivot, 1), side ^ 1};
      },
      [&] {
        const Halves long_halves = SplitLong(begin, end, side, pivot);
        return Values{long_halves.middle, long_halves.side};
      });
  return {halves[0], halves[1]};
}

Value Quicksort::IsSorted(Value array, Value begin, Value end) const {
  const int lanes = RegisterLanes();
  const Value last = end - 1;
  return Skip(begin, lanes, [&](Value i) {
           const Value at = Min(i, last - lanes);
           return (i < last) &
                  All(InOrder(ItemsAt(array, at, lanes), ItemsAt(array, at + 1, lanes)));
         }) >= last;
}

// The median of three medians of three.
Value Quicksort::Ninther(Value array, Value begin, Value end) const {
  const Value step = (end - begin - 1) >> 3;
  const auto median = [&](int first) {
    const auto at = [&](int i) { return ItemsAt(array, begin + step * i); };
    return Median(at(first), at(first + 3), at(first + 6));
  };
  const Value a = median(0), b = median(1), c = median(2);
  return Cast(Median(a, b, c), kS64);
}

// Into the first array. Vectors beyond the range all land just after it, where the items are put
// back.
void Quicksort::SortShort(Value from, Value begin, Value end, int64_t most) const {
  const auto size = static_cast<int>(std::bit_ceil<uint64_t>(std::max<int64_t>(most, 2)));
  const int lanes = std::min(RegisterLanes(), size / 2);
  const Value count = Cast(end - begin, type_.scalar), after = ItemsAt(items_, end, lanes);
  Values vectors;
  for (int i = 0; i < size; i += lanes) {
    const Value is_inside = code_.Integers(type_.scalar, Sequence(i, i + lanes)) < count;
    vectors.push_back(Comparable(
        Select(is_inside, ItemsAt(from, Min(begin + i, end), lanes), Like(count, Most()))));
  }
  for (int i = 0; const Value& vector : SortLanes(vectors)) {
    Store(Advance(items_, type_.scalar, Min(begin + lanes * i++, end)), vector);
  }
  Store(Advance(items_, type_.scalar, end), after);
}

// Once a range is out of tries, its pivot halves the values that it can have. So there are no more
// levels than twice the logarithm of the count, plus the bits of an item.
void Quicksort::Sort(Value begin, Value end, int64_t most, const Wanted& wanted) const {
  if (most <= kMostNetworkRegisters * RegisterLanes()) return SortShort(items_, begin, end, most);

  const int64_t registers = std::bit_ceil<uint64_t>(CeilDiv(wanted.about, RegisterLanes()));
  const int64_t network =
      RegisterLanes() * std::clamp(registers, kFewestNetworkRegisters, kMostNetworkRegisters);
  const int tries = 2 * std::bit_width<uint64_t>(most / network);
  const RangeStack stack(code_, tries + 8 * ByteWidth(type_.scalar) + 2);
  const auto divide = [&](const Range& range, Value place) {
    const Value halfway = range.least + AsSigned(AsUnsigned(range.most - range.least) >> 1);
    // Below the most, so that items which equal it come apart from the rest.
    const Value sampled = Min(Ninther(Array(range.side), range.begin, range.end), range.most - 1);
    const Value pivot = Select(range.tries > 0, sampled, halfway);
    const auto [middle, side] =
        SplitLong(range.begin, range.end, range.side, Cast(pivot, type_.scalar));
    stack.Put(place, {middle, range.end, side, pivot + 1, range.most, range.tries - 1});
    stack.Put(place + 1, {range.begin, middle, side, range.least, pivot, range.tries - 1});
    return Values{place + 1};
  };
  const auto visit = [&](const Range& range, Value place) {
    const Value from = Array(range.side);
    const Value count = range.end - range.begin;
    const auto network_of = [&](int64_t size) {
      return [&, size] {
        SortShort(from, range.begin, range.end, size);
        return Values{place - 1};
      };
    };
    // Two short ranges in five fit half the network, which repays its code if there are many.
    const auto sort_short = [&] {
      if (wanted.about <= network) return network_of(network)();
      return code_.IfElse(count <= network / 2, network_of(network / 2), network_of(network));
    };
    const auto keep = [&] {
      code_.If(NotEqual(range.side, 0),
               [&] { CopyItems(spare_, items_, type_.scalar, range.begin, range.end); });
      return Values{place - 1};
    };
    return code_.IfElse(count <= network, sort_short, [&] {
      return code_.IfElse(IsSorted(from, range.begin, range.end), keep,
                          [&] { return divide(range, place); });
    });
  };

  const Value zero = code_.Index(0);
  stack.Put(zero,
            {begin, end, zero, code_.Index(Least()), code_.Index(Most()), code_.Index(tries)});
  code_.While(
      {zero}, [&](const Values& top) { return top[0] >= 0; },
      [&](const Values& top) {
        const Range range = stack.Get(top[0]);
        return code_.IfElse((range.begin < range.end) & wanted.any_in(range.begin, range.end),
                            [&] { return visit(range, top[0]); },
                            [&] { return Values{top[0] - 1}; });
      });
}

}  // namespace kiln::cpu
