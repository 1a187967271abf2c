#include "analysis/views.h"

#include "ir/dims.h"

namespace kiln {

int64_t LeafCount(const Shape& shape) {
  if (!shape.is_tuple()) return shape.is_array() ? 1 : 0;
  int64_t count = 0;
  for (const Shape& element : shape.elements()) count += LeafCount(element);
  return count;
}

std::vector<int64_t> LeafStarts(const Shape& tuple) {
  std::vector<int64_t> starts = {0};
  for (const Shape& element : tuple.elements()) {
    starts.push_back(starts.back() + LeafCount(element));
  }
  return starts;
}

std::optional<int64_t> ContiguousOffset(const HloInstruction& slice) {
  const auto& attrs = slice.attrs<SliceAttrs>();
  const Dims strides = Strides(slice.operand(0)->dims());
  int64_t first = 0, last = 0;
  for (size_t i = 0; i < strides.size(); ++i) {
    first += attrs.starts[i] * strides[i];
    last += (attrs.starts[i] + (slice.dims()[i] - 1) * attrs.strides[i]) * strides[i];
  }
  if (last - first + 1 != slice.shape().element_count()) return std::nullopt;
  return first * ByteWidth(slice.type());
}

bool KeepsBytes(const HloInstruction& op) {
  return op.is(Opcode::kReshape) || op.is(Opcode::kBitcast) || op.is(Opcode::kOptBarrier);
}

bool FeedsCustomCall(const HloInstruction& op) {
  for (std::vector pending = {&op}; !pending.empty();) {
    const HloInstruction& view = *pending.back();
    pending.pop_back();
    for (const auto& [user, operand] : view.uses()) {
      if (user->is(Opcode::kCustomCall)) return true;
      if (KeepsBytes(*user)) pending.push_back(user);
    }
  }
  return false;
}

}  // namespace kiln
