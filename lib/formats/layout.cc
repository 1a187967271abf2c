#include "formats/layout.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ir/dims.h"

namespace kiln {

Dims RowMajor(int64_t rank) { return MajorToMinor(Sequence(0, rank)); }

bool IsLayout(const Dims& layout, int64_t rank) {
  Dims sorted = layout;
  std::sort(sorted.begin(), sorted.end());
  return sorted == Sequence(0, rank);
}

Dims MajorToMinor(const Dims& layout) { return {layout.rbegin(), layout.rend()}; }

std::vector<LaidOutShape> ElementsOf(const LaidOutShape& tuple) {
  std::vector<LaidOutShape> elements;
  auto next = tuple.layouts.begin();
  for (const Shape& element : tuple.shape.elements()) {
    const auto first = std::exchange(next, next + std::ssize(element.Leaves()));
    elements.push_back({element, {first, next}, tuple.is_tiled});
  }
  return elements;
}

Literal ToRowMajor(const Literal& stored, const Dims& layout) {
  const Shape& shape = stored.shape();
  if (layout == RowMajor(shape.rank())) return stored;
  Literal result(shape);
  std::byte* target = result.mutable_bytes().data();
  const int64_t width = ByteWidth(shape.type());
  const Dims strides = Strides(shape.dims());
  const std::span<const std::byte> source = stored.bytes();
  Dims index(shape.rank());
  int64_t position = 0;
  for (size_t offset = 0; offset < source.size(); offset += width) {
    std::memcpy(target + position * width, &source[offset], width);
    for (int64_t d : layout) {
      position += strides[d];
      if (++index[d] < shape.dim(d)) break;
      position -= index[d] * strides[d];
      index[d] = 0;
    }
  }
  return result;
}

void ClearUnusedBits(Literal& literal) {
  const ElementType type = literal.shape().type();
  if (BitWidth(type) >= 8) return;
  const unsigned mask = (1U << BitWidth(type)) - 1;
  for (uint8_t& element : literal.mutable_data<uint8_t>()) {
    element = type == ElementType::kPred ? element != 0 : element & mask;
  }
}

}  // namespace kiln
