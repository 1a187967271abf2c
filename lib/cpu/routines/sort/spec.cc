#include "cpu/routines/sort/spec.h"

#include <algorithm>
#include <bit>

#include "codegen/code/primitives.h"
#include "codegen/math/elements.h"
#include "codegen/math/elementwise.h"
#include "ir/dims.h"
#include "passes/masks.h"
#include "passes/match.h"

namespace kiln::cpu {
namespace {

using enum Scalar;

int BitsOfKeys(const SortSpec& spec) {
  int count = 0;
  for (const SortKey& key : spec.keys) count += KeyBits(key);
  return count;
}

bool Orders(const HloInstruction& op) { return op.is(Opcode::kSort) || op.is(Opcode::kTopK); }

// What a step's computation does around its sort only says how the arrays lie.
const HloInstruction& SkipLayout(const HloInstruction* op) {
  while (op->is(Opcode::kTranspose) || op->is(Opcode::kReshape) || op->is(Opcode::kSlice)) {
    op = op->operand(0);
  }
  return *op;
}

std::optional<SortSpec> SpecOfStep(const HloInstruction& step) {
  const std::vector<HloInstruction*> body = step.callee()->PostOrder();
  const auto op = std::ranges::find_if(body, [](const HloInstruction* x) { return Orders(*x); });
  const HloInstruction& root = *step.callee()->root();
  if (op == body.end() || !root.is(Opcode::kTuple) || root.operand_count() == 0) return {};
  std::optional<SortSpec> spec = SpecOf(**op);
  if (!spec) return {};
  const auto add_size = [&](int64_t dimension, const HloInstruction& size) {
    if (size.is(Opcode::kParameter)) spec->sizes[dimension] = size.attrs<IndexAttrs>().index;
    return size.is(Opcode::kParameter);
  };
  int64_t count = (*op)->operand_count();
  if (const HloInstruction* size = SizeOfRows(*spec)) {
    if (!add_size((*op)->operand(0)->shape().rank() - 1, *size)) return {};
    spec->keys.erase(spec->keys.begin());
    spec->arrays[--count].operand = SortSpec::kZeros;
  }
  for (int64_t i = 0; i < count; ++i) {
    const HloInstruction* array = (*op)->operand(i);
    for (; array->is(Opcode::kMask) && array->operand_count() == 2; array = array->operand(0)) {
      if (!add_size(array->attrs<IndexAttrs>().index, *array->operand(1))) return {};
    }
    const HloInstruction& source = SkipLayout(array);
    if (!source.is(Opcode::kIota) && !source.is(Opcode::kParameter)) return {};
    spec->arrays[i].operand =
        source.is(Opcode::kIota) ? SortSpec::kPositions : source.attrs<IndexAttrs>().index;
  }
  spec->results.clear();
  spec->kept = root.operand(0)->shape().element_count() / spec->rows;
  for (const HloInstruction* result : root.operands()) {
    const HloInstruction& source = SkipLayout(result);
    const bool is_element = source.is(Opcode::kGetTupleElement) && source.operand(0) == *op;
    if ((&source != *op && !is_element) || !result->shape().is_array() ||
        result->shape().element_count() != spec->rows * spec->kept) {
      return {};
    }
    spec->results.push_back(is_element ? source.attrs<IndexAttrs>().index : 0);
    if (spec->arrays[spec->results.back()].operand == SortSpec::kZeros) return {};
  }
  return spec;
}

}  // namespace

std::optional<PlainKey> SortSpec::PlainItem() const {
  std::optional<PlainKey> plain = keys.size() == 1 ? AsPlainKey(keys[0]) : std::nullopt;
  return plain && results == Dims{plain->array} ? plain : std::nullopt;
}

int SortSpec::index_bits() const {
  return PlainItem() ? 0 : std::bit_width<uint64_t>(std::max<int64_t>(length - 1, 1));
}

ItemType SortSpec::item_type() const {
  if (BitsOfKeys(*this) + index_bits() <= 32) return {.scalar = kS32};
  return {.scalar = kS64, .is_float = !PlainItem()};
}

bool SortSpec::ItemHoldsKeys() const {
  return PlainItem() || BitsOfKeys(*this) + index_bits() <= kFloatItemBits;
}

HloInstruction* SizeOfRows(const SortSpec& spec) {
  const std::optional<PlainKey> first =
      spec.keys.size() > 1 && !spec.keys[0].descending ? AsPlainKey(spec.keys[0]) : std::nullopt;
  if (!first || first->array != spec.op->operand_count() - 1) return nullptr;
  HloInstruction* flags = spec.op->operand(first->array);
  const auto [mask, dim] = FirstAxis({flags, flags->shape().rank() - 1});
  const bool marks_end = mask->is(Opcode::kMask) && mask->operand_count() == 3 &&
                         mask->attrs<IndexAttrs>().index == dim && IsSplat(mask->operand(0), 0) &&
                         IsSplat(mask->operand(2), 1) && IsInteger(mask->type());
  return marks_end ? mask->operand(1) : nullptr;
}

std::optional<SortSpec> SpecOf(const HloInstruction& op) {
  if (!Orders(op)) return SpecOfStep(op);
  const Shape& shape = op.operand(0)->shape();
  const int64_t length = shape.dims().back();
  if (length > INT32_MAX || shape.element_count() == 0) return {};
  SortSpec spec = {
      .op = &op, .rows = shape.element_count() / length, .length = length, .kept = length};
  for (int64_t i = 0; i < op.operand_count(); ++i) {
    spec.arrays.push_back({op.operand(i)->type(), i});
  }
  if (const auto* top = op.attrs_if<TopKAttrs>()) {
    spec.arrays.push_back({ElementType::kS32, SortSpec::kPositions});
    spec.kept = std::min(top->k, length);
    spec.keys = {{.type = shape.type(), .descending = top->largest, .total_order = true}};
  } else {
    spec.keys = FindSortKeys(*op.callee());
  }
  spec.results = Sequence(0, std::ssize(spec.arrays));
  return spec.keys.empty() ? std::nullopt : std::optional(spec);
}

Values LoadElements(const SortSpec& spec, const Values& operands, Value offset, int lanes,
                    Value positions) {
  Values elements;
  for (const auto& [type, operand] : spec.arrays) {
    const Scalar stored = MemoryScalar(type);
    elements.push_back(operand == SortSpec::kPositions ? Splat(PositionBits(type, positions), lanes)
                       : operand == SortSpec::kZeros
                           ? Splat(offset.code().Integer(stored, 0), lanes)
                           : Load(Advance(operands[operand], stored, offset), stored, lanes));
  }
  return elements;
}

Values WordsOf(const SortSpec& spec, const Values& elements) {
  Values arguments, words;
  for (size_t i = 0; i < elements.size(); ++i) {
    arguments.insert(arguments.end(), 2, FromMemory(spec.arrays[i].type, elements[i]));
  }
  for (int used = 64; const SortKey& key : spec.keys) {
    const Value value = key.value ? EmitScalarInstruction(*key.value, arguments)[0] : arguments[0];
    const Value bits = Splat(OrderedBits(key, value), elements[0].lanes());
    used += KeyBits(key);
    if (used > 64) {
      used = KeyBits(key);
      words.push_back(bits);
    } else {
      const Scalar type = used > 32 ? kU64 : kU32;
      words.back() = Cast(words.back(), type) << KeyBits(key) | Cast(bits, type);
    }
  }
  return words;
}

Value PlainElements(const SortSpec& spec, Value items) {
  return ToMemory(spec.keys[0].type, FromOrderedBits(spec.keys[0], FlipSign(items)));
}

Value PositionBits(ElementType type, Value positions) {
  return ToMemory(type, Convert(positions, ElementType::kS32, type));
}

Value FlipSign(Value word) {
  const Value flipped = word ^ (uint64_t{1} << (8 * ByteWidth(word.type()) - 1));
  return IsSigned(word.type()) ? AsUnsigned(flipped) : AsSigned(flipped);
}

}  // namespace kiln::cpu
