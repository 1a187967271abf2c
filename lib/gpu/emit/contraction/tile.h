// The sums of a product of two panels, in the registers of a block.
#ifndef KILN_GPU_EMIT_CONTRACTION_TILE_H_
#define KILN_GPU_EMIT_CONTRACTION_TILE_H_

#include "gpu/emit/contraction/panel.h"
#include "gpu/factors.h"

namespace kiln::gpu {

// The depth of one mma. No panel has less.
inline constexpr int64_t kFragmentBytes = 32;

// The longest power of two from `least` to `most` that does not overshoot `size` by much more than
// a shorter one.
int64_t FittingLength(int64_t size, int64_t least, int64_t most);
// The size of block for a tile.
int ThreadsFor(const Sizes& tile);

// Loops::For from 0, which carries several lists of values.
using Carried = std::vector<Values>;
Carried ForSteps(Loops& loops, const Affine& steps, const Carried& first,
                 const std::function<Carried(const Affine&, const Carried&)>& body);

// Each warp has a rectangle of it. A thread has the sums of some rows and some columns of that, by
// rows.
class Tile {
 public:
  // Requires: each warp can have kShortestSide squared. Only the layout of the panels counts.
  Tile(Team& team, const Factors& factors, const Panel& left, const Panel& right);

  Values Zeros() const;
  // Adds the products over the first `depth`, which is a multiple of kFragmentBytes.
  Values Multiply(const Panel& left, const Panel& right, int64_t depth, const Values& sums) const;
  // Multiplies each row by its element of `factors`.
  Values Scale(Values sums, const Buffer& factors) const;
  void Spill(const Values& sums, const Panel& panel) const;

  // Stores the part of the team's result that starts at `corner`, with the sums as the elements of
  // `result.given`. They go through new shared memory, so that loads and stores are coalesced.
  void Store(const Values& sums, const Matrix& result, const Position& corner) const;

 private:
  // Of the rows, or of the columns.
  struct Side {
    int64_t size;
    Affine of_warp;
    Index of_thread;
  };

  void DealToLanes(const std::array<const Panel*, 2>& panels, const Sizes& of_warp);
  Values MultiplyInLanes(const Panel& left, const Panel& right, const Affine& depth,
                         Values sums) const;

  void DealFragments(const std::array<const Panel*, 2>& panels, const Sizes& of_warp);
  Values LoadFragments(const Panel& panel, int operand, int64_t first,
                       const Affine& first_depth) const;
  Values MultiplyFragments(const Panel& left, const Panel& right, const Affine& depth,
                           Values sums) const;

  Team& team_;
  Loops& loops_;
  Factors factors_;
  Affine lane_;
  std::array<Side, 2> sides_;
};

}  // namespace kiln::gpu

#endif  // KILN_GPU_EMIT_CONTRACTION_TILE_H_
