// Layouts, which files have and the IR does not.
#ifndef KILN_FORMATS_LAYOUT_H_
#define KILN_FORMATS_LAYOUT_H_

#include <vector>

#include "kiln/literal.h"
#include "kiln/shape.h"

namespace kiln {

// A layout lists an array's dimensions from the fastest varying to the slowest.
Dims RowMajor(int64_t rank);
bool IsLayout(const Dims& layout, int64_t rank);
// The permutation under which an array with this layout is row-major.
Dims MajorToMinor(const Dims& layout);

struct LaidOutShape {
  Shape shape;
  std::vector<Dims> layouts;  // For each array leaf.
  bool is_tiled = false;
};

// None for an array.
std::vector<LaidOutShape> ElementsOf(const LaidOutShape& tuple);

// `stored` has the right shape, but its bytes are in the order of `layout`.
Literal ToRowMajor(const Literal& stored, const Dims& layout);

// Clears the bits that the elements of a type under a byte do not use.
void ClearUnusedBits(Literal& literal);

}  // namespace kiln

#endif  // KILN_FORMATS_LAYOUT_H_
