// Chooses the loops that fill a box with a fused expression.
#ifndef KILN_CPU_LOOP_PLAN_H_
#define KILN_CPU_LOOP_PLAN_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "cpu/cost.h"
#include "cpu/machine.h"

namespace kiln::cpu {

// For each position p in a box, stores `value` at index(p) to offset(p) of the destination.
struct Fill {
  const HloInstruction* value;
  Dims box;
  std::function<Index(const Index&)> index;
  std::function<Affine(const Index&)> offset;
  // If not empty, the positions from these on along each dimension may be left out.
  Index ends;
  // If set, what may be assumed at a position, because nothing reads it otherwise.
  std::function<Conditions(const Index&)> facts;

  bool is_limited(int64_t dim) const { return !ends.empty() && ends[dim] != box[dim]; }
};

// All of `value`, to dense arrays.
Fill WholeFill(const HloInstruction& value);

// One nest of loops over a part of the box.
struct LoopNest {
  Dims origin, box;
  // The part's dimensions, joined where that costs nothing. There is at least one.
  Dims sizes;
  // For each, the outermost dimension of the box in it, if that is limited; else -1.
  Dims limited;
  // Which of them each loop runs over, outermost first.
  Dims order;
  // How far each advances in a step. At most one of them is the vector's lanes.
  std::vector<int> widths;
  int64_t vector_dim = 0;
  // The lanes do not run along the destination's last dimension, so a square of vectors is
  // transposed in registers before it is stored.
  bool transposes = false;
  double cycles = 0;

  // Where `at`, an index into `sizes`, is in the whole box.
  Index Position(const Index& at) const;
};

// The nests cover the box. It is cut where that lets a part drop conditions: at the seams of a
// concatenation, and around the interior of a pad or window. With `prefers_scalars`, a cheap
// element has no lanes.
std::vector<LoopNest> PlanLoops(const Fill& fill, AffineContext& context, const Machine& machine,
                                bool prefers_scalars = false);
double TotalCycles(const std::vector<LoopNest>& nests);

}  // namespace kiln::cpu

#endif  // KILN_CPU_LOOP_PLAN_H_
