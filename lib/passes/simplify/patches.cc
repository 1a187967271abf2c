#include "passes/simplify/patches.h"

#include <cstdint>
#include <optional>

#include "passes/match.h"

namespace kiln {
namespace {

using enum Opcode;

// Keeps the search short on each link of a long chain of updates.
constexpr size_t kMostPatches = 8;

Op WithoutOnes(Op x) {
  while (x->is(kReshape) && EqualButForOnes(x->dims(), x->operand(0)->dims())) x = x->operand(0);
  return x;
}

// Where `update` writes along dimension `d`, as an s64.
Op ClampedStart(Rewriter& b, const HloInstruction& update, int64_t d) {
  Op start = update.operand(2 + d);
  const int64_t last = update.dims()[d] - update.operand(1)->dims()[d];
  if (const std::optional<int64_t> known = KnownStart(start, last))
    return b.Integer(ElementType::kS64, *known);
  const ElementType type = IsUnsigned(start->type()) ? ElementType::kU64 : ElementType::kS64;
  Op clamped = b.Make(kClamp, {b.Integer(type, 0), b.Convert(start, type), b.Integer(type, last)});
  return b.Convert(clamped, ElementType::kS64);
}

struct Window {
  Op elements;
  Ops starts;
};

// What `update` writes, in an array of `dims`, which equal its own but for ones.
Window WindowIn(Rewriter& b, const HloInstruction& update, const Dims& dims) {
  Dims sizes(dims.size(), 1);
  Ops starts(dims.size(), b.Integer(ElementType::kS64, 0));
  for (size_t d = 0, own = 0; d < dims.size(); ++d) {
    if (dims[d] == 1) continue;
    while (update.dims()[own] == 1) ++own;
    sizes[d] = update.operand(1)->dims()[own];
    starts[d] = ClampedStart(b, update, static_cast<int64_t>(own++));
  }
  return {b.Reshape(update.operand(1), sizes), starts};
}

// x[i] = update(x[i], y, j) => x[i, j] = y, as when one layer of a cache gains a position. Other
// readers of the updated part then find it in x.
Op UpdateWithinPart(Rewriter& b, HloInstruction& update) {
  Op array = update.operand(0);
  const Patches patches =
      PatchesOf(update.operand(1), [&](Op x) { return IsWindowOf(x, array, update); });
  if (!patches.base) return nullptr;
  const Dims dims = update.operand(1)->dims();
  Ops corner;
  for (int64_t d = 0; d < std::ssize(dims); ++d) corner.push_back(ClampedStart(b, update, d));
  for (Op patch : patches.updates) {
    auto [elements, starts] = WindowIn(b, *patch, dims);
    for (size_t d = 0; d < dims.size(); ++d) starts[d] = b.Add(corner[d], starts[d]);
    array = b.DynamicUpdateSlice(array, elements, starts);
    Op part = b.Reshape(b.DynamicSlice(array, corner, dims), patch->dims());
    if (!part) return nullptr;
    patch->ReplaceAllUsesWith(part);
  }
  return array;
}

// p ? update(x, y, j) : x => update(x, p ? y : x[j], j), for one p.
Op SelectWithinUpdate(Rewriter& b, HloInstruction& select) {
  Op choice = RepeatedElement(select.operand(0));
  for (int side = 1; choice && side <= 2; ++side) {
    Op array = select.operand(3 - side), base = WithoutOnes(array);
    const Patches patches = PatchesOf(select.operand(side), [&](Op x) { return x == base; });
    if (!patches.base) continue;
    // If anything else needs the last update, both would have to be made.
    for (Op x = select.operand(side);; x = x->operand(0)) {
      if (x->IsRoot() || x->uses().size() > 1) return nullptr;
      if (x == patches.updates.back()) break;
    }
    for (Op patch : patches.updates) {
      const auto [elements, starts] = WindowIn(b, *patch, select.dims());
      if (!elements) return nullptr;
      Ops operands(3, b.DynamicSlice(array, starts, elements->dims()));
      operands[0] = b.Repeat(choice, elements->dims());
      operands[side] = elements;
      array = b.DynamicUpdateSlice(array, b.Make(kSelect, operands), starts);
    }
    return array;
  }
  return nullptr;
}

}  // namespace

Patches PatchesOf(Op x, const std::function<bool(Op)>& is_base) {
  Ops updates;
  for (x = WithoutOnes(x); !is_base(x); x = WithoutOnes(x->operand(0))) {
    if (!x->is(kDynamicUpdateSlice) || updates.size() == kMostPatches) return {};
    updates.insert(updates.begin(), x);
  }
  return {updates.empty() ? nullptr : x, updates};
}

bool IsWindowOf(Op part, Op array, const HloInstruction& update) {
  if ((!part->is(kSlice) && !part->is(kDynamicSlice)) || part->operand(0) != array ||
      part->shape() != update.operand(1)->shape() || array->shape() != update.shape()) {
    return false;
  }
  const auto* slice = part->attrs_if<SliceAttrs>();
  for (int64_t d = 0; d < part->shape().rank(); ++d) {
    const int64_t last = array->dims()[d] - part->dims()[d];
    Op start = update.operand(2 + d);
    const std::optional<int64_t> known = KnownStart(start, last);
    const bool agrees = part->is(kSlice)
                            ? slice->strides[d] == 1 && known == slice->starts[d]
                            : part->operand(1 + d) == start ||
                                  (known && known == KnownStart(part->operand(1 + d), last));
    if (!agrees) return false;
  }
  return true;
}

Rules PatchRules() {
  return {{kDynamicUpdateSlice, UpdateWithinPart}, {kSelect, SelectWithinUpdate}};
}

}  // namespace kiln
