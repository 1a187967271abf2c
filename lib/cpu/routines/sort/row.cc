#include "cpu/routines/sort/row.h"

#include <cmath>
#include <functional>

#include "codegen/code/permute.h"
#include "codegen/code/primitives.h"
#include "codegen/math/elements.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

using enum Scalar;

Value LeastLane(Value a) {
  while (a.lanes() > 1) {
    const int half = (a.lanes() + 1) / 2;
    a = Min(LaneRange(a, 0, half), LaneRange(a, a.lanes() - half, half));
  }
  return a;
}

}  // namespace

SortRow::SortRow(Loops& loops, const SortSpec& spec, const std::vector<Buffer>& operands,
                 const std::vector<Buffer>& results, const Affine& row, const Affine& length)
    : code_(loops.code()), spec_(spec), operands_(operands.size()), length_(loops.Emit(length)) {
  for (const auto& [type, operand] : spec.arrays) {
    if (operand < 0) continue;
    operands_[operand] = loops.Address(operands[operand], row * spec.length);
  }
  for (const Buffer& result : results) results_.push_back(loops.Address(result, row * spec.kept));
}

void SortRow::WantOnly(Value ranges, int count) {
  ranges_ = ranges;
  starts_ = Load(ranges, kS32, count);
  ends_ = Read(ranges, kS32, code_.Index(count), count);
}

Value SortRow::IsWanted(Value begin, Value end) const {
  if (!ranges_) return begin < spec_.kept;
  return Any((starts_ < Cast(end, kS32)) & (ends_ > Cast(begin, kS32)));
}

Value SortRow::Positions(Value first, int lanes) const {
  return code_.Integers(kS32, Sequence(0, lanes)) + Cast(first, kS32);
}

Values SortRow::Elements(Value first, int lanes) const {
  return LoadElements(spec_, operands_, first, lanes, Positions(first, lanes));
}

WordScale SortRow::ScaleFor(Value least, Value most) const {
  const Value needed = Like(least, 64) - CountLeadingZeros(most - least);
  return {least, AtLeast(needed, kFloatItemBits - index_bits_) - (kFloatItemBits - index_bits_)};
}

WordScale SortRow::Measure() {
  if (spec_.ItemHoldsKeys()) return {code_.Integer(kU64, 0), code_.Integer(kU64, 0)};
  // What a vector finds beyond a short row can only widen the scale.
  const Value last = AtLeast(length_ - lanes_, 0), words = LeadingWords(last, lanes_);
  const Values bounds =
      code_.For(code_.Index(0), last, lanes_, {words, words}, [&](Value i, const Values& so_far) {
        const Value more = LeadingWords(i, lanes_);
        return Values{Min(so_far[0], more), Max(so_far[1], more)};
      });
  return scale_ = ScaleFor(Cast(LeastLane(bounds[0]), kU64), Cast(~LeastLane(~bounds[1]), kU64));
}

Value SortRow::Item(Value word, Value index, const WordScale& scale) const {
  if (plain_) return FlipSign(word);
  if (type_.scalar == kS32) return FlipSign(word << index_bits_ | Cast(index, kU32));
  word = Cast(word, kU64);
  if (!spec_.ItemHoldsKeys()) word = (word - scale.least) >> scale.shift;
  return AsSigned(word << index_bits_ | Cast(AsUnsigned(index), kU64)) | kLeastFloatItem;
}

Value SortRow::Items(Value first, int lanes) const {
  return Item(LeadingWords(first, lanes), Positions(first, lanes), scale_);
}

void SortRow::StoreItems(Value items, Value begin, Value end) const {
  const Value last = AtLeast(end - lanes_, 0);
  code_.For(begin, end, lanes_, [&](Value i) {
    const Value first = Min(i, last);
    Write(items, first, Items(first, lanes_));
  });
}

// The first place whose item has the same bits of keys as the next, or else at least `end` - 1.
Value SortRow::NextTie(Value items, Value begin, Value end) const {
  for (int lanes : {code_.target().lanes / 2, 1}) {
    const auto has_no_tie = [&](const Values& at) {
      const Value differing = Read(items, kS64, at[0], lanes) ^ Read(items, kS64, at[0] + 1, lanes);
      return (at[0] + 1 < end) & All(differing > LowBits(index_bits_));
    };
    begin = code_.While({Min(begin, end)}, has_no_tie,
                        [&](const Values& at) { return Values{at[0] + lanes}; })[0];
  }
  return begin;
}

// Makes items that tie anew, from the first word in which they differ. Returns whether there is
// one, and whether they may tie again.
Values SortRow::Refine(Value items, Value spare, Value begin, Value end) const {
  const auto count = std::ssize(Words(begin, 1));
  const Value zero = code_.Integer(kU64, 0);
  const auto store_words = [&](const Values& before) {
    const Value next = before[0];
    const Values bounds =
        code_.For(begin, end, 1, {~zero, zero}, [&](Value i, const Values& so_far) {
          const Values words = Words(IndexOf(Read(items, kS64, i)), 1);
          Value word = Cast(words[0], kU64);
          for (int w = 1; w < count; ++w) word = Select(Equal(next, w), Cast(words[w], kU64), word);
          Write(spare, i, word);
          return Values{Min(so_far[0], word), Max(so_far[1], word)};
        });
    return Join(Values{next + 1}, bounds);
  };
  const Values found = code_.While(
      {code_.Index(0), zero, zero},
      [&](const Values& last) { return (last[0] < count) & Equal(last[1], last[2]); }, store_words);
  const WordScale scale = ScaleFor(found[1], found[2]);
  const Value differ = NotEqual(found[1], found[2]);
  code_.For(begin, Select(differ, end, begin), 1, [&](Value i) {
    Write(items, i, Item(Read(spare, kU64, i), IndexOf(Read(items, kS64, i)), scale));
  });
  return {differ, (found[0] < count) | NotEqual(scale.shift, 0)};
}

// Sorts the range, then each run of ties in it, and so on, depth first. `ends` has the end of each
// range that is being searched for ties.
void SortRow::SortByAllWords(Value items, Value spare, Value begin, Value end, int64_t most) const {
  const auto words = std::ssize(Words(code_.Index(0), 1));
  const int64_t deepest = words * CeilDiv(64, kFloatItemBits - index_bits_);
  const Value ends = code_.Allocate((deepest + 1) * sizeof(int64_t));
  const Value no = code_.Integer(kBool, 0);

  // The state is a range, whether it may have ties once it is sorted, and the depth.
  const auto search = [&](const Values& state) {
    const Value depth = state[3], limit = Read(ends, kS64, depth - 1);
    const Value first = NextTie(items, state[0], limit);
    const auto take_run = [&] {
      const Value bits = Read(items, kS64, first) >> index_bits_;
      const Value last = code_.While(
          {first + 2},
          [&](const Values& at) {
            return (at[0] < limit) & Equal(Read(items, kS64, at[0]) >> index_bits_, bits);
          },
          [&](const Values& at) { return Values{at[0] + 1}; })[0];
      const Values refined = Refine(items, spare, first, last);
      return Values{Select(refined[0], first, last), last, refined[1], depth};
    };
    return code_.IfElse(first + 1 < limit, take_run,
                        [&] { return Values{limit, limit, no, depth - 1}; });
  };
  const auto sort = [&](const Values& state) {
    const Value first = state[0], last = state[1], may_tie = state[2], depth = state[3];
    Quicksort(type_, items, spare).Sort(first, last, most, {spec_.kept, [&](Value, Value) {
                                                              return ~no;
                                                            }});
    Write(ends, depth, last);
    const Value next = Select(may_tie, first, last);
    return code_.While(
        {next, next, no, depth + Cast(may_tie, kS64)},
        [&](const Values& now) { return Equal(now[0], now[1]) & (now[3] > 0); }, search);
  };
  const Value may_tie = words > 1 ? ~no : NotEqual(scale_.shift, 0);
  code_.While(
      {begin, end, may_tie, code_.Index(0)},
      [&](const Values& state) { return state[0] < state[1]; }, sort);
}

void SortRow::StoreResults(Value items, Value first) const {
  if (plain_) return Write(results_[0], first, PlainElements(spec_, items));
  const Value index = Cast(IndexOf(items), kS32);
  for (size_t i = 0; i < results_.size(); ++i) {
    const auto& [type, operand] = spec_.arrays[spec_.results[i]];
    const Scalar stored = MemoryScalar(type);
    Write(results_[i], first,
          operand == SortSpec::kPositions ? PositionBits(type, index)
          : index.lanes() == 1            ? Read(operands_[operand], stored, index)
                                          : Gather(operands_[operand], stored, index));
  }
}

// All the elements that have this plain item were written alike. If any of them differs, as a
// negative zero does, this writes them again in the order of the row.
void SortRow::RestoreTies(Value item) const {
  const int width = PartitionLanes(code_.target(), type_.scalar);
  const Value zero = code_.Index(0), whole = length_ - (length_ & (width - 1));
  const auto bits = [&](Value i, int lanes) { return AsSigned(Elements(i, lanes)[plain_->array]); };

  // How many elements come before those, how many there are, and how many differ.
  const auto count = [&](int lanes) {
    return [&, lanes](Value i, const Values& sums) {
      const Value items = Items(i, lanes), ties = Equal(items, item);
      const Value differs = ties & NotEqual(bits(i, lanes), AsSigned(PlainElements(spec_, item)));
      return Values{sums[0] + CountTrue(items < item), sums[1] + CountTrue(ties),
                    sums[2] + CountTrue(differs)};
    };
  };
  Values counts = code_.For(zero, whole, width, {zero, zero, zero}, count(width));
  counts = code_.For(whole, length_, 1, counts, count(1));
  const Value end = AtMost(counts[0] + counts[1], spec_.kept);

  // What a vector writes beyond its ties is overwritten by later ones, so it must end among them.
  const auto write = [&](Value i, int lanes, Value place) {
    const Value ties = Equal(Items(i, lanes), item), elements = bits(i, lanes);
    Write(results_[0], place, Cast(Partition(Cast(elements, type_.scalar), ties), elements.type()));
    return Values{place + CountTrue(ties)};
  };
  const auto write_one = [&](Value i, const Values& place) {
    return code_.IfElse(
        place[0] < end, [&] { return write(i, 1, place[0]); }, [&] { return place; });
  };
  const auto write_vector = [&](Value i, const Values& place) {
    const auto one_by_one = [&] {
      return code_.For(i, Select(Any(Equal(Items(i, width), item)), i + width, i), 1, place,
                       write_one);
    };
    return code_.IfElse(
        place[0] + width <= end, [&] { return write(i, width, place[0]); }, one_by_one);
  };
  code_.If(counts[2] > 0, [&] {
    code_.For(whole, length_, 1, code_.For(zero, whole, width, {counts[0]}, write_vector),
              write_one);
  });
}

void SortRow::Finish(Value items, Value spare, Value begin, Value end, int64_t most) const {
  if (spec_.ItemHoldsKeys()) {
    const Quicksort::Wanted wanted = {ranges_ ? starts_.lanes() : spec_.kept,
                                      std::bind_front(&SortRow::IsWanted, this)};
    Quicksort(type_, items, spare).Sort(begin, end, most, wanted);
  } else {
    SortByAllWords(items, spare, begin, end, most);
  }

  // The items of zero and of NaN, and a flag for each that says it has been written.
  Values tying;
  if (plain_ && plain_->has_ties) {
    const ElementType type = spec_.keys[0].type;
    Values elements = Elements(code_.Index(0), 1);
    for (double value : {0.0, std::nan("")}) {
      elements[plain_->array] = ToMemory(type, code_.Float(RegisterScalar(type), value));
      tying.push_back(FlipSign(WordsOf(spec_, elements)[0]));
    }
  }
  const Value flags = code_.Allocate(2 * sizeof(int32_t));
  const auto flag = [&](size_t i) { return Advance(flags, kS32, code_.Index(i)); };
  for (size_t i = 0; i < tying.size(); ++i) Store(flag(i), code_.Integer(kS32, 0));

  const auto store = [&](Value first, Value last) {
    const auto lanes = static_cast<int>(std::min<int64_t>(lanes_, spec_.kept));
    ForVectors(first, last, lanes, [&](Value i, int count) {
      const Value sorted = Read(items, type_.scalar, i, count);
      StoreResults(sorted, i);
      for (size_t t = 0; t < tying.size(); ++t) {
        Store(flag(t), Load(flag(t), kS32) | Cast(CountTrue(Equal(sorted, tying[t])), kS32));
      }
    });
  };
  if (ranges_) {
    code_.For(code_.Index(0), code_.Index(starts_.lanes()), 1, [&](Value i) {
      store(Max(begin, Cast(Read(ranges_, kS32, i), kS64)),
            Min(end, Cast(Read(ranges_, kS32, i + starts_.lanes()), kS64)));
    });
  } else {
    store(begin, Min(end, code_.Index(spec_.kept)));
  }
  if (tying.empty()) return;
  const Value has_zeros = NotEqual(Load(flag(0), kS32), 0),
              has_nans = NotEqual(Load(flag(1), kS32), 0);
  code_.For(Cast(~has_zeros, kS64), Cast(has_nans, kS64) + 1, 1,
            [&](Value i) { RestoreTies(Select(Equal(i, 0), tying[0], tying[1])); });
}

}  // namespace kiln::cpu
