#include "shapes.h"

#include <algorithm>
#include <stdexcept>

#include "datatypes.h"

namespace {

// Visits in order the runs of bytes that `shape` takes of a buffer with the strides of its bounds.
void ForEachRun(const kiln_buffer_info& buffer, const Shape& shape, const auto& visit,
                int64_t axis = 0, int64_t element = 0) {
  element *= buffer.dims[axis];
  if (axis + 1 == buffer.rank) {
    const size_t bytes = DatatypeOf(buffer).bytes;
    return visit(element * bytes, shape[axis] * bytes);
  }
  for (int64_t i = 0; i < shape[axis]; ++i) ForEachRun(buffer, shape, visit, axis + 1, element + i);
}

}  // namespace

size_t InputCount(const kiln_program* program) {
  return kiln_program_argument_count(program) - kiln_program_symbol_count(program);
}

Shape DeclaredShape(const kiln_program* program, const kiln_buffer_info& buffer) {
  Shape shape(buffer.dims, buffer.dims + buffer.rank);
  for (size_t d = 0; d < shape.size(); ++d) {
    if (kiln_program_dim_text(program, &buffer, d) != nullptr) shape[d] = -1;
  }
  return shape;
}

Sizes::Sizes(const kiln_program* program, const std::vector<Shape>& inputs)
    : program_(program), values_(kiln_program_symbol_count(program)) {
  std::vector<const int64_t*> dims;
  for (const Shape& shape : inputs) dims.push_back(shape.data());
  char cause[512];
  if (kiln_program_find_sizes(program, dims.data(), values_.data(), cause, sizeof cause) != KILN_OK)
    throw std::invalid_argument(cause);
}

Shape Sizes::ShapeOf(const kiln_buffer_info& buffer) const {
  Shape shape(buffer.rank);
  kiln_program_dims(program_, &buffer, values_.data(), shape.data());
  return shape;
}

size_t Sizes::RoomOf(const kiln_buffer_info& buffer) const {
  return kiln_program_dims(program_, &buffer, values_.data(), nullptr) * DatatypeOf(buffer).bytes;
}

Array Sizes::Pad(const kiln_buffer_info& buffer, Array dense) const {
  if (!kiln_program_is_padded(program_, &buffer)) return dense;
  Array room(buffer.bytes);
  auto next = dense.begin();
  ForEachRun(buffer, ShapeOf(buffer), [&](size_t at, size_t bytes) {
    std::copy_n(next, bytes, room.begin() + at);
    next += bytes;
  });
  return room;
}

Array Sizes::Crop(const kiln_buffer_info& buffer, Array room) const {
  if (!kiln_program_is_padded(program_, &buffer)) return room;
  Array dense;
  ForEachRun(buffer, ShapeOf(buffer), [&](size_t at, size_t bytes) {
    dense.insert(dense.end(), room.begin() + at, room.begin() + at + bytes);
  });
  return dense;
}
