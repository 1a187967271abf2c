#include "cpu/routines/sort/keys.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "codegen/code/primitives.h"
#include "codegen/math/elements.h"
#include "codegen/math/operations.h"
#include "ir/float_format.h"
#include "passes/match.h"

namespace kiln::cpu {
namespace {

using Pair = std::pair<const HloInstruction*, const HloInstruction*>;

// Whether `left` is some function of the even parameters, and `right` the same one of the odd.
bool AreMirrored(const HloInstruction* left, const HloInstruction* right) {
  std::vector<Pair> pending = {{left, right}};
  std::set<Pair> seen;
  while (!pending.empty()) {
    const auto [a, b] = pending.back();
    pending.pop_back();
    if (!seen.emplace(a, b).second) continue;
    if (a->opcode() != b->opcode() || a->shape() != b->shape()) return false;
    if (a->is(Opcode::kParameter)) {
      const int64_t number = a->attrs<IndexAttrs>().index;
      if (number % 2 != 0 || b->attrs<IndexAttrs>().index != number + 1) return false;
    } else if (a->attrs() != b->attrs()) {
      return false;
    }
    for (int64_t i = 0; i < a->operand_count(); ++i) {
      pending.emplace_back(a->operand(i), b->operand(i));
    }
  }
  return true;
}

// The key of a comparison, with `descending` saying whether its operands are swapped.
std::optional<SortKey> ComparedKey(const HloInstruction& compare) {
  if (!compare.is(Opcode::kCompare)) return std::nullopt;
  const bool total_order = compare.attrs<CompareAttrs>().total_order;
  for (int side : {0, 1}) {
    if (AreMirrored(compare.operand(side), compare.operand(1 - side))) {
      return SortKey{compare.operand(side), compare.operand(side)->type(), side == 1, total_order};
    }
  }
  return std::nullopt;
}

// key(a) < key(b), or key(a) > key(b).
std::optional<SortKey> MatchOrder(const HloInstruction& compare) {
  std::optional<SortKey> key = ComparedKey(compare);
  if (!key) return std::nullopt;
  const Comparison direction = compare.attrs<CompareAttrs>().direction;
  if (direction != Comparison::kLt && direction != Comparison::kGt) return std::nullopt;
  key->descending = key->descending != (direction == Comparison::kGt);
  return key;
}

// The `rest` of key(a) == key(b) && rest, or null.
const HloInstruction* MatchTieBreak(const HloInstruction& both, const SortKey& key) {
  if (!both.is(Opcode::kAnd)) return nullptr;
  for (int side : {0, 1}) {
    const HloInstruction& tie = *both.operand(side);
    const std::optional<SortKey> tied = ComparedKey(tie);
    if (tied && tied->value == key.value && tied->total_order == key.total_order &&
        tie.attrs<CompareAttrs>().direction == Comparison::kEq) {
      return both.operand(1 - side);
    }
  }
  return nullptr;
}

// Adds the key of key(a) < key(b) || (key(a) == key(b) && rest), and returns `rest`, or null.
const HloInstruction* MatchLeadingKey(const HloInstruction& either, std::vector<SortKey>& keys) {
  for (int side : {0, 1}) {
    const std::optional<SortKey> key = MatchOrder(*either.operand(side));
    if (!key) continue;
    keys.push_back(*key);
    return MatchTieBreak(*either.operand(1 - side), *key);
  }
  return nullptr;
}

// x == 0 ? 0 : x, or x != x ? NaN : x, where any x may be one of these in turn.
bool MergesZerosOrNans(const HloInstruction& select) {
  const HloInstruction& test = *select.operand(0);
  const std::optional<double> merged = SplatValue(select.operand(1));
  if (!merged || !test.is(Opcode::kCompare)) return false;
  bool tests_x = false;
  for (const HloInstruction* x = &select; x->is(Opcode::kSelect); x = x->operand(2)) {
    tests_x |= test.operand(0) == x->operand(2);
  }
  if (!tests_x || test.attrs<CompareAttrs>().total_order) return false;
  const Comparison direction = test.attrs<CompareAttrs>().direction;
  if (std::isnan(*merged))
    return direction == Comparison::kNe && test.operand(0) == test.operand(1);
  return direction == Comparison::kEq && merged == 0 && SplatValue(test.operand(1)) == 0;
}

Scalar WordType(const SortKey& key) { return KeyBits(key) > 32 ? Scalar::kU64 : Scalar::kU32; }
uint64_t TopBit(int count) { return uint64_t{1} << (count - 1); }

}  // namespace

std::vector<SortKey> FindSortKeys(const HloComputation& comparator) {
  std::vector<SortKey> keys;
  const HloInstruction* rest = comparator.root();
  while (rest != nullptr && rest->is(Opcode::kOr)) rest = MatchLeadingKey(*rest, keys);
  const std::optional<SortKey> last = rest == nullptr ? std::nullopt : MatchOrder(*rest);
  if (!last) return {};
  keys.push_back(*last);
  return keys;
}

std::optional<PlainKey> AsPlainKey(const SortKey& key) {
  const bool is_float = IsFloat(key.type);
  bool merges_nans = false;
  const HloInstruction* x = key.value;
  for (; x != nullptr && !x->is(Opcode::kParameter); x = x->operand(2)) {
    if (!is_float || !x->is(Opcode::kSelect) || !MergesZerosOrNans(*x)) return std::nullopt;
    merges_nans |= SplatValue(x->operand(1)) != 0;
  }
  // Widening may change the bits of a NaN.
  if (IsNarrowFloat(key.type) && (!merges_nans || BitWidth(key.type) < 16)) return std::nullopt;
  return PlainKey{.array = x == nullptr ? 0 : x->attrs<IndexAttrs>().index / 2,
                  .has_ties = is_float && (x != key.value || !key.total_order)};
}

// A narrow float is ordered by the bits that it has as an f32.
int KeyBits(const SortKey& key) {
  constexpr int kSignAndExponent = 9;
  const ElementType type = key.type;
  if (IsNarrowFloat(type)) return kSignAndExponent + std::max(FormatOf(type).mantissa_bits, 1);
  return type == ElementType::kPred ? 1 : BitWidth(type);
}

Value OrderedBits(const SortKey& key, Value value) {
  const int count = KeyBits(key), width = 8 * ByteWidth(WordType(key));
  Value bits;
  if (IsFloat(value.type())) {
    if (!key.total_order) value = Select(Equal(value, 0), Like(value, 0), value);
    bits = (AsUnsigned(TotalOrderKey(value)) ^ TopBit(width)) >> (width - count);
  } else {
    bits = Cast(value, WordType(key)) + (IsSigned(value.type()) ? TopBit(count) : 0);
  }
  return key.descending ? bits ^ LowBits(count) : bits;
}

Value FromOrderedBits(const SortKey& key, Value bits) {
  const int count = KeyBits(key), width = 8 * ByteWidth(WordType(key));
  const Scalar type = RegisterScalar(key.type);
  if (key.descending) bits = bits ^ LowBits(count);
  if (!IsFloat(type)) return Cast(bits - (IsSigned(type) ? TopBit(count) : 0), type);
  // The total order's key is its own inverse.
  const Value ordered = Bitcast((bits << (width - count)) ^ TopBit(width), type);
  return Bitcast(TotalOrderKey(ordered) & (LowBits(count) << (width - count)), type);
}

}  // namespace kiln::cpu
