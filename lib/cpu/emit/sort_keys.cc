#include <optional>
#include <set>
#include <utility>

#include "codegen/code/primitives.h"
#include "codegen/math/operations.h"
#include "cpu/emit/sort.h"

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
      return SortKey{compare.operand(side), side == 1, total_order};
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

// A kS32 or kS64 in the same order.
Value OrderedInteger(Value value, bool total_order) {
  // Adding zero turns -0 into the +0 that it equals.
  if (IsFloat(value.type())) return TotalOrderKey(total_order ? value : value + 0.0);
  const int bytes = ByteWidth(value.type());
  if (bytes < 4) return Cast(value, Scalar::kS32);
  return IsSigned(value.type()) ? value : AsSigned(value ^ (uint64_t{1} << (8 * bytes - 1)));
}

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

int KeyWordCount(const SortKey& key) { return ByteWidth(key.value->type()) == 8 ? 2 : 1; }

Values KeyWords(const SortKey& key, Value value) {
  Value ordered = OrderedInteger(value, key.total_order);
  if (key.descending) ordered = ~ordered;
  if (ordered.type() == Scalar::kS32) return {ordered};
  return {Cast(ordered >> 32, Scalar::kS32), Cast(ordered, Scalar::kS32) ^ (uint32_t{1} << 31)};
}

}  // namespace kiln::cpu
