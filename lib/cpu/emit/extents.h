// The part of a kernel's work that a call needs. Where there is no extent, all of this folds to
// constants.
#ifndef KILN_CPU_EMIT_EXTENTS_H_
#define KILN_CPU_EMIT_EXTENTS_H_

#include <vector>

#include "cpu/emit/tasks.h"

namespace kiln::cpu {

// An element is needed only if (offset / stride) % count is below `size`, which is at most `count`.
struct Limit {
  int64_t stride, count;
  Affine size;
};
using Limits = std::vector<Limit>;

// A fusion's extents, but for those whose sizes have no buffer among `operands` yet.
Limits LimitsOf(Loops& loops, const HloInstruction& fusion, const std::vector<Buffer>& operands);
// The same for runs of `length` elements, of which one is needed if any of its elements is.
Limits OfRuns(const Limits& limits, int64_t length);
// Those that hold for two arrays together.
Limits Either(Loops& loops, const Limits& a, const Limits& b);
Portion PortionOf(Loops& loops, const Limits& limits);

// A box of which only the positions below `ends` are needed.
struct LiveBox {
  Dims dims;
  Index ends;
  // For each dimension, the one of the array that it is a piece of.
  Dims sources;

  bool is_limited(size_t d) const { return ends[d] != dims[d]; }
  bool is_whole() const;
  // Its pieces of these dimensions of the array.
  LiveBox Of(const Dims& wanted) const;
};

// An array's dimensions, split where an extent needs that.
LiveBox BoxOf(Loops& loops, const Dims& dims, const Limits& limits);
// One of its equal, contiguous parts, if they are boxes. `dims` are those of the array's part.
LiveBox PartOf(Loops& loops, const LiveBox& box, const Part& part, const Dims& dims);

// The needed positions are numbered in row-major order.
Affine CountOf(Loops& loops, const Index& ends);
Index PositionOf(Loops& loops, Affine number, const Index& ends);
// The offset in the whole box.
Affine OffsetOf(Loops& loops, const Affine& number, const LiveBox& box);

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_EXTENTS_H_
