// A row is ordered in two steps: its indices are sorted, then every operand is read through them.
#include "cpu/emit/sort.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <vector>

#include "codegen/code/primitives.h"
#include "codegen/math/elements.h"
#include "codegen/math/elementwise.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

using enum Scalar;

// Words are scanned this many at a time, and their arrays are padded to match.
constexpr int kBlock = 32;

int64_t RowLength(const HloInstruction& op) { return op.operand(0)->dims().back(); }

// None if the row must be sorted by comparisons.
std::vector<SortKey> KeysOf(const HloInstruction& op) {
  if (const auto* top = op.attrs_if<TopKAttrs>()) {
    return {{.value = op.operand(0), .descending = top->largest, .total_order = true}};
  }
  if (RowLength(op) > std::numeric_limits<int32_t>::max()) return {};
  return FindSortKeys(*op.callee());
}

int64_t WordCount(const std::vector<SortKey>& keys) {
  int64_t count = 0;
  for (const SortKey& key : keys) count += KeyWordCount(key);
  return count;
}

// Writes the first `count` indices to an array of `type`, and maybe more, to the end of a block.
void FillWithIndices(Value array, Scalar type, int64_t count) {
  Code& code = array.code();
  const Dims first = Sequence(0, std::min<int64_t>(count, 8));
  code.For(code.Index(0), code.Index(count), std::ssize(first), [&](Value i) {
    Store(Advance(array, type, i), code.Integers(type, first) + Cast(i, type));
  });
}

class RowSorter {
 public:
  RowSorter(Code& code, const HloInstruction& op, const Values& operands, const Values& results)
      : code_(code), op_(op), operands_(operands), results_(results) {}

  // The scratch memory holds two arrays of indices.
  void SortByComparisons(Value scratch) {
    FillWithIndices(scratch, kS64, length_);
    const Value spare = Advance(scratch, kS64, code_.Index(padded_));
    const Value order = MergeSort(scratch, spare, length_, [&](Value a, Value b) {
      return EmitScalarComputation(*op_.callee(), ComparatorArguments(a, b, 1))[0];
    });
    Permute(order, kS64, length_);
  }

  // The scratch memory holds the indices, an array for each word of the keys, and the sorts' own.
  void SortByKeys(const std::vector<SortKey>& keys, Value scratch) {
    const int64_t word_count = WordCount(keys);
    const Value indices = scratch;
    const Value words = Advance(indices, kU32, code_.Index(padded_));
    const Value rest = Advance(words, kS32, code_.Index(word_count * padded_));
    StoreWords(keys, words);

    const auto* top = op_.attrs_if<TopKAttrs>();
    Value count = code_.Index(length_);
    if (top != nullptr && 4 * GroupCount(top->k) <= length_) {
      count = CollectUpTo(BoundOfFirst(top->k, words, indices, rest), words, indices);
    } else {
      FillWithIndices(indices, kU32, length_);
    }
    // Each sort is stable, so the last one, by the most significant word, has the first say.
    code_.For(code_.Index(1 - word_count), code_.Index(1), 1, [&](Value negated) {
      SortByWords(indices, count, Advance(words, kS32, negated * -padded_), rest);
    });
    Permute(indices, kU32, top != nullptr ? top->k : length_);
  }

 private:
  static int64_t GroupCount(int64_t k) { return RoundUp(2 * k, kBlock); }

  Value Elements(int64_t operand, Value first, int lanes) {
    const ElementType type = op_.operand(operand)->type();
    const Scalar stored = MemoryScalar(type);
    return FromMemory(type, Load(Advance(operands_[operand], stored, first), stored, lanes));
  }

  Values ComparatorArguments(Value a, Value b, int lanes) {
    Values arguments;
    for (int64_t i = 0; i < op_.operand_count(); ++i) {
      arguments.push_back(Elements(i, a, lanes));
      arguments.push_back(Elements(i, b, lanes));
    }
    return arguments;
  }

  Value KeyValue(const SortKey& key, Value first, int lanes) {
    if (op_.is(Opcode::kTopK)) return Elements(0, first, lanes);
    return EmitScalarInstruction(*key.value, ComparatorArguments(first, first, lanes))[0];
  }

  void StoreWords(const std::vector<SortKey>& keys, Value words) {
    const auto store = [&](Value first, int lanes) {
      Value address = Advance(words, kS32, first);
      for (const SortKey& key : keys) {
        for (Value word : KeyWords(key, KeyValue(key, first, lanes))) {
          Store(address, Splat(word, lanes));
          address = Advance(address, kS32, code_.Index(padded_));
        }
      }
    };
    const int lanes = code_.target().lanes;
    const auto tail = static_cast<int>(length_ % lanes);
    const Value whole = code_.Index(length_ - tail);
    if (length_ >= lanes)
      code_.For(code_.Index(0), whole, lanes, [&](Value i) { store(i, lanes); });
    if (tail > 0) store(whole, tail);
  }

  // A word that at least `k` others, and usually few more, do not exceed. The row is dealt into
  // groups, and this is the kth smallest of their minima.
  Value BoundOfFirst(int64_t k, Value words, Value indices, Value scratch) {
    const int64_t groups = GroupCount(k);
    const Value minima = Advance(indices, kU32, code_.Index(groups));
    code_.For(code_.Index(0), code_.Index(groups), kBlock, [&](Value group) {
      const auto block = [&](Value i) {
        return Load(Advance(words, kS32, group + i), kS32, kBlock);
      };
      const Values least = code_.For(
          code_.Index(groups), code_.Index(length_ - groups + 1), groups, {block(code_.Index(0))},
          [&](Value i, const Values& so_far) { return Values{Min(so_far[0], block(i))}; });
      Store(Advance(minima, kS32, group), least[0]);
    });
    FillWithIndices(indices, kU32, groups);
    SortByWords(indices, code_.Index(groups), minima, scratch);
    const Value kth = Load(Advance(indices, kU32, code_.Index(k - 1)), kU32);
    return Load(Advance(minima, kS32, kth), kS32);
  }

  // Lists the indices of the words that do not exceed `bound`, and returns their number.
  Value CollectUpTo(Value bound, Value words, Value indices) {
    const Value length = code_.Index(length_);
    const auto collect = [&](Value i, const Values& count) {
      Store(Advance(indices, kU32, count[0]), Cast(i, kU32));
      return Values{count[0] + Cast(Load(Advance(words, kS32, i), kS32) <= bound, kS64)};
    };
    return code_.For(
        code_.Index(0), length, kBlock, {code_.Index(0)}, [&](Value first, const Values& count) {
          const Value block = Load(Advance(words, kS32, first), kS32, kBlock);
          return code_.IfElse(
              All(block > bound), [&] { return count; },
              [&] { return code_.For(first, Min(first + kBlock, length), 1, count, collect); });
        })[0];
  }

  void Permute(Value order, Scalar index_type, int64_t count) {
    code_.For(code_.Index(0), code_.Index(count), 1, [&](Value i) {
      const Value index = Load(Advance(order, index_type, i), index_type);
      for (int64_t j = 0; j < op_.operand_count(); ++j) {
        const Scalar type = MemoryScalar(op_.operand(j)->type());
        const Value element = Load(Advance(operands_[j], type, index), type);
        Store(Advance(results_[j], type, i), element);
      }
      if (op_.is(Opcode::kTopK)) Store(Advance(results_[1], kU32, i), index);
    });
  }

  Code& code_;
  const HloInstruction& op_;
  const Values& operands_;
  const Values& results_;
  int64_t length_ = RowLength(op_);
  int64_t padded_ = RoundUp(length_, kBlock);
};

}  // namespace

int64_t SortScratchBytes(const HloInstruction& op) {
  const int64_t padded = RoundUp(RowLength(op), kBlock);
  const std::vector<SortKey> keys = KeysOf(op);
  if (keys.empty()) return 2 * padded * sizeof(int64_t);
  return (1 + WordCount(keys)) * padded * sizeof(int32_t) + SortByWordsScratchBytes(RowLength(op));
}

void EmitSortRow(Code& code, const HloInstruction& op, const Values& operands,
                 const Values& results, Value scratch) {
  RowSorter sorter(code, op, operands, results);
  if (const std::vector<SortKey> keys = KeysOf(op); keys.empty()) {
    sorter.SortByComparisons(scratch);
  } else {
    sorter.SortByKeys(keys, scratch);
  }
}

}  // namespace kiln::cpu
