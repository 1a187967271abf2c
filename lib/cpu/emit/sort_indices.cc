#include <algorithm>
#include <bit>
#include <optional>

#include "codegen/code/primitives.h"
#include "cpu/emit/sort.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

using enum Scalar;

constexpr int kMostRankLanes = 32;
constexpr int kNarrowDigitBits = 8, kWideDigitBits = 11;

Value Read(Value array, Scalar type, Value i) { return Load(Advance(array, type, i), type); }
void Write(Value array, Value i, Value value) { Store(Advance(array, value.type(), i), value); }

// Merges the runs of `from` that meet at `middle` into `to`, without branches.
void Merge(Value from, Value to, Value begin, Value middle, Value end,
           const std::function<Value(Value a, Value b)>& precedes) {
  from.code().For(begin, end, 1, {begin, middle}, [&](Value out, const Values& next) {
    const Value left = Read(from, kS64, Min(next[0], middle - 1));
    const Value right = Read(from, kS64, Min(next[1], end - 1));
    const Value take_right = (next[0] >= middle) | ((next[1] < end) & precedes(right, left));
    Write(to, out, Select(take_right, right, left));
    return Values{next[0] + Cast(~take_right, kS64), next[1] + Cast(take_right, kS64)};
  });
}

// For each of the keys from `first` on, how many of all the keys precede it.
Value Ranks(Value keys, Value count, Value first, int lanes) {
  Code& code = keys.code();
  const Value own = Load(Advance(keys, kS32, first), kS32, lanes);
  const Value last = Min(first + lanes, count);
  Value ranks = Splat(code.Integer(kS32, 0), lanes);
  const auto add_where = [&](Value begin, Value end, int step,
                             const std::function<Value(Value key, Value j)>& holds) {
    ranks = code.For(begin, end, 1, {ranks}, [&](Value j, const Values& sum) {
      return Values{sum[0] + Cast(holds(Read(keys, kS32, j), j), kS32) * step};
    })[0];
  };

  // A tie goes to the earlier key. Earlier keys all count, less those that are greater.
  add_where(code.Index(0), first, -1, [&](Value key, Value) { return key > own; });
  add_where(first, last, 1, [&](Value key, Value j) {
    return (key < own) |
           (Equal(key, own) & (Cast(j - first, kS32) < code.Integers(kS32, Sequence(0, lanes))));
  });
  add_where(last, count, 1, [&](Value key, Value) { return key < own; });
  return ranks + Cast(first, kS32);
}

// Puts each index straight into its place, which is the number of keys that precede its own.
void RankSort(Value indices, Value count, Value words, Value scratch) {
  Code& code = indices.code();
  const int widest = 2 * code.target().lanes;
  const auto needed = std::bit_ceil<uint64_t>(KnownInteger(count).value_or(widest));
  const int lanes = std::min({static_cast<int>(needed), widest, kMostRankLanes});
  const Value unsorted = scratch;
  const Value keys = Advance(unsorted, kU32, count);
  const Value ranks = Advance(keys, kS32, count + lanes);
  code.For(code.Index(0), count, 1, [&](Value i) {
    const Value index = Read(indices, kU32, i);
    Write(unsorted, i, index);
    Write(keys, i, Read(words, kS32, index));
  });
  code.For(code.Index(0), count, lanes,
           [&](Value first) { Write(ranks, first, Ranks(keys, count, first, lanes)); });
  code.For(code.Index(0), count, 1, [&](Value i) {
    const Value rank = Read(ranks, kS32, i);
    Write(indices, rank, Read(unsorted, kU32, i));
  });
}

// Least significant digit first, on items that hold an unsigned key above an index.
class RadixSort {
 public:
  RadixSort(Value count, Value scratch)
      : code_(count.code()),
        count_(count),
        digit_bits_(KnownInteger(count) >= kSmallestWideRadixSort ? kWideDigitBits
                                                                  : kNarrowDigitBits),
        tallies_(scratch) {}

  static int DigitCount(int digit_bits) { return (32 + digit_bits - 1) / digit_bits; }
  static int64_t TallyCount(int digit_bits) { return DigitCount(digit_bits) << digit_bits; }

  void Run(Value indices, Value words) {
    const Value items = Advance(tallies_, kU32, code_.Index(TallyCount(digit_bits_)));
    PackAndTally(indices, words, items);
    const Value sorted = code_.For(
        code_.Index(0), code_.Index(DigitCount(digit_bits_)), 1,
        {items, Advance(items, kU64, count_)},
        [&](Value place, const Values& arrays) { return Pass(place, arrays[0], arrays[1]); })[0];
    code_.For(code_.Index(0), count_, 1,
              [&](Value i) { Write(indices, i, Cast(Read(sorted, kU64, i), kU32)); });
  }

 private:
  Value TalliesOf(Value place) { return Advance(tallies_, kU32, place << digit_bits_); }

  Value TallyOf(Value item, Value place) {
    const Value digit = (item >> AsUnsigned(place * digit_bits_ + 32)) & ((1 << digit_bits_) - 1);
    return Advance(TalliesOf(place), kU32, digit);
  }

  // Adds one to a tally and returns what it was.
  static Value Bump(Value tally) {
    const Value before = Load(tally, kU32);
    Store(tally, before + 1);
    return before;
  }

  void PackAndTally(Value indices, Value words, Value items) {
    constexpr int kLanes = 16;
    code_.For(code_.Index(0), code_.Index(TallyCount(digit_bits_)), kLanes,
              [&](Value i) { Write(tallies_, i, Splat(code_.Integer(kU32, 0), kLanes)); });
    code_.For(code_.Index(0), count_, 1, [&](Value i) {
      const Value index = Read(indices, kU32, i);
      const Value key = Read(words, kU32, index) ^ (uint32_t{1} << 31);
      const Value item = (Cast(key, kU64) << 32) | Cast(index, kU64);
      Write(items, i, item);
      for (int place = 0; place < DigitCount(digit_bits_); ++place) {
        Bump(TallyOf(item, code_.Index(place)));
      }
    });
  }

  // Orders by one digit, unless all items share it. Returns the items' array, then the spare one.
  Values Pass(Value place, Value from, Value to) {
    const Value like_first = Cast(Load(TallyOf(Load(from, kU64), place), kU32), kS64);
    const auto distribute = [&] {
      const Value tallies = TalliesOf(place);
      code_.For(code_.Index(0), code_.Index(1 << digit_bits_), 1, {code_.Integer(kU32, 0)},
                [&](Value digit, const Values& start) {
                  const Value tally = Read(tallies, kU32, digit);
                  Write(tallies, digit, start[0]);
                  return Values{start[0] + tally};
                });
      code_.For(code_.Index(0), count_, 1, [&](Value i) {
        const Value item = Read(from, kU64, i);
        Write(to, Bump(TallyOf(item, place)), item);
      });
      return Values{to, from};
    };
    return code_.IfElse(like_first < count_, distribute, [&] { return Values{from, to}; });
  }

  Code& code_;
  Value count_;
  int digit_bits_;
  Value tallies_;
};

}  // namespace

Value MergeSort(Value indices, Value spare, int64_t count,
                const std::function<Value(Value a, Value b)>& precedes) {
  Code& code = indices.code();
  const Value size = code.Index(count);
  const Value levels = code.Index(std::bit_width<uint64_t>(count - 1));
  return code.For(code.Index(0), levels, 1, {indices, spare},
                  [&](Value level, const Values& arrays) {
                    const Value run = code.Index(1) << level;
                    code.For(code.Index(0), ((size - 1) >> (level + 1)) + 1, 1, [&](Value pair) {
                      const Value begin = pair << (level + 1);
                      const Value middle = Min(begin + run, size);
                      Merge(arrays[0], arrays[1], begin, middle, Min(middle + run, size), precedes);
                    });
                    return Values{arrays[1], arrays[0]};
                  })[0];
}

void SortByWords(Value indices, Value count, Value words, Value scratch) {
  Code& code = indices.code();
  const std::optional<int64_t> is_short = KnownInteger(count <= kLargestRankSort);
  if (is_short != 0) {
    code.If(count <= kLargestRankSort, [&] { RankSort(indices, count, words, scratch); });
  }
  if (is_short != 1) {
    code.If(count > kLargestRankSort, [&] { RadixSort(count, scratch).Run(indices, words); });
  }
}

int64_t SortByWordsScratchBytes(int64_t largest_count) {
  if (largest_count <= kLargestRankSort)
    return 3 * (largest_count + kMostRankLanes) * sizeof(int32_t);
  return RadixSort::TallyCount(kWideDigitBits) * sizeof(uint32_t) +
         2 * largest_count * sizeof(uint64_t);
}

}  // namespace kiln::cpu
