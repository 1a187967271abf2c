#include <algorithm>
#include <utility>

#include "interpreter/numbers.h"
#include "interpreter/ops.h"
#include "interpreter/positions.h"
#include "ir/dims.h"

namespace kiln::interpreter {
namespace {

// Regroups the bits of `x`, low bits first, where either type is narrower than a byte.
Literal Repack(const Literal& x, const Shape& shape) {
  const int64_t from = BitWidth(x.shape().type()), to = BitWidth(shape.type());
  const int64_t from_step = 8 * ByteWidth(x.shape().type()), to_step = 8 * ByteWidth(shape.type());
  Literal result(shape);
  const std::span<const uint8_t> source = x.data<uint8_t>();
  const std::span<uint8_t> target = result.mutable_data<uint8_t>();
  for (int64_t bit = 0, end = shape.element_count() * to; bit < end; ++bit) {
    const int64_t in = bit / from * from_step + bit % from, out = bit / to * to_step + bit % to;
    target[out / 8] |= (source[in / 8] >> in % 8 & 1) << out % 8;
  }
  return result;
}

}  // namespace

Literal Iota(const Shape& shape, int64_t dimension) {
  if (shape.element_count() == 0) return Literal(Shape(shape.type(), shape.dims()));
  Literal line(Shape(shape.type(), {shape.dim(dimension)}));
  Store(Sequence(0, shape.dim(dimension)), 0, line);
  return Broadcast(line, shape.dims(), {dimension});
}

Literal Reshape(const Literal& x, const Dims& dims) {
  return x.Reinterpret(Shape(x.shape().type(), dims));
}

Literal Flatten(const Literal& x) { return Reshape(x, {x.shape().element_count()}); }

Literal BitcastConvert(const Literal& x, ElementType type) {
  const int from = BitWidth(x.shape().type()), to = BitWidth(type);
  Dims dims = x.shape().dims();
  if (from > to) dims.push_back(from / to);
  if (from < to) dims.pop_back();
  const Shape shape(type, dims);
  return from == to || std::min(from, to) >= 8 ? x.Reinterpret(shape) : Repack(x, shape);
}

Literal Broadcast(const Literal& x, const Dims& dims, const Dims& mapping) {
  const Dims strides = Strides(x.shape().dims());
  Block block{0, Dims(dims.size())};
  for (size_t d = 0; d < mapping.size(); ++d) block.strides[mapping[d]] = strides[d];
  return ReadBlock(dims, x, block);
}

Literal Transpose(const Literal& x, const Dims& permutation) {
  if (IsIdentity(permutation)) return x;
  const Dims& dims = x.shape().dims();
  return ReadBlock(Pick(dims, permutation), x, {0, Pick(Strides(dims), permutation)});
}

Literal Reverse(const Literal& x, const Dims& dimensions) {
  Block block{0, Strides(x.shape().dims())};
  for (int64_t d : dimensions) {
    block.start += (x.shape().dim(d) - 1) * block.strides[d];
    block.strides[d] = -block.strides[d];
  }
  return ReadBlock(x.shape().dims(), x, block);
}

Literal Shuffle(Literal x, const ShuffleAttrs& attrs) {
  const Dims dims = x.shape().dims();
  for (size_t i = 0; i < attrs.dims.size() && Product(dims) > 0; ++i) {
    const int64_t d = attrs.dims[i];
    const Literal twice = Concatenate({x, x}, d);
    const Dims strides = Strides(twice.shape().dims());
    x = ReadBlock(dims, twice, {FloorMod(attrs.shifts[i], dims[d]) * strides[d], strides});
  }
  return x;
}

Literal Slice(const Literal& x, const SliceAttrs& attrs) {
  Dims dims = x.shape().dims();
  Block block{0, Strides(dims)};
  for (size_t d = 0; d < dims.size(); ++d) {
    const int64_t span = std::max<int64_t>(std::min(attrs.limits[d], dims[d]) - attrs.starts[d], 0);
    dims[d] = CeilDiv(span, attrs.strides[d]);
    block.start += attrs.starts[d] * block.strides[d];
    if (dims[d] > 1) block.strides[d] *= attrs.strides[d];
  }
  return ReadBlock(dims, x, block);
}

Literal Pad(const Literal& x, const Literal& value, const std::vector<Padding>& padding) {
  const Dims& inner = x.shape().dims();
  Dims dims = inner, kept = inner;
  for (size_t d = 0; d < dims.size(); ++d) {
    const int64_t gaps = std::max<int64_t>(inner[d] - 1, 0) * padding[d].interior;
    dims[d] = std::max<int64_t>(padding[d].low + inner[d] + gaps + padding[d].high, 0);
  }
  Literal result = Broadcast(value, dims);
  Block source{0, Strides(inner)}, target{0, Strides(dims)};
  for (size_t d = 0; d < dims.size(); ++d) {
    // Element i lands at low + i * step, if that is inside the result.
    const int64_t low = padding[d].low, step = padding[d].interior + 1;
    const int64_t begin = std::max<int64_t>(CeilDiv(-low, step), 0);
    kept[d] = std::min(inner[d], CeilDiv(dims[d] - low, step)) - begin;
    if (kept[d] <= 0) return result;
    source.start += begin * source.strides[d];
    target.start += (low + begin * step) * target.strides[d];
    if (kept[d] > 1) target.strides[d] *= step;
  }
  CopyBlock(kept, x, source, result, target);
  return result;
}

Literal Mask(const Leaves& operands, int64_t dimension) {
  if (operands.size() == 2) return operands[0];
  Dims kept = operands[0].shape().dims();
  const int64_t size = std::clamp<int64_t>(operands[1].GetInteger(0), 0, kept[dimension]);
  std::vector<Padding> padding(kept.size());
  padding[dimension].high = std::exchange(kept[dimension], size) - size;
  return Pad(Resize(operands[0], kept), operands[2], padding);
}

Literal Resize(const Literal& x, const Dims& dims) {
  if (x.shape().dims() == dims) return x;
  std::vector<Padding> padding(dims.size());
  for (size_t d = 0; d < dims.size(); ++d) padding[d].high = dims[d] - x.shape().dim(d);
  return Pad(x, Literal(Shape(x.shape().type(), {})), padding);
}

Literal Concatenate(const Leaves& operands, int64_t dimension) {
  Dims dims = operands[0].shape().dims();
  dims[dimension] = 0;
  for (const Literal& operand : operands) dims[dimension] += operand.shape().dim(dimension);
  Literal result(Shape(operands[0].shape().type(), dims));
  Block target{0, Strides(dims)};
  for (const Literal& operand : operands) {
    const Dims& part = operand.shape().dims();
    CopyBlock(part, operand, {0, Strides(part)}, result, target);
    target.start += part[dimension] * target.strides[dimension];
  }
  return result;
}

}  // namespace kiln::interpreter
