// The shapes of one request. A model's symbolic sizes come from its inputs.
#ifndef KILN_EXAMPLES_SERVER_SHAPES_H_
#define KILN_EXAMPLES_SERVER_SHAPES_H_

#include <kiln/runtime.h>

#include <cstdint>
#include <vector>

// The bytes of an argument or a result.
using Array = std::vector<char>;
using Shape = std::vector<int64_t>;

// The arguments that a request gives. The sizes follow them.
size_t InputCount(const kiln_program* program);
// With -1 for each dimension that a request chooses.
Shape DeclaredShape(const kiln_program* program, const kiln_buffer_info& buffer);

class Sizes {
 public:
  // Each shape has its input's rank. Throws std::invalid_argument if the model refuses them.
  Sizes(const kiln_program* program, const std::vector<Shape>& inputs);

  const std::vector<int32_t>& values() const { return values_; }
  Shape ShapeOf(const kiln_buffer_info& buffer) const;
  size_t RoomOf(const kiln_buffer_info& buffer) const;  // In bytes.
  // Between the dense elements of a request or an answer, and the buffer as the program has it.
  Array Pad(const kiln_buffer_info& buffer, Array dense) const;
  Array Crop(const kiln_buffer_info& buffer, Array room) const;

 private:
  const kiln_program* program_;
  std::vector<int32_t> values_;
};

#endif  // KILN_EXAMPLES_SERVER_SHAPES_H_
