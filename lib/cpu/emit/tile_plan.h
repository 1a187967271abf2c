// How a contraction divides into register tiles, cache blocks and tasks.
#ifndef KILN_CPU_EMIT_TILE_PLAN_H_
#define KILN_CPU_EMIT_TILE_PLAN_H_

#include <cstdint>
#include <optional>

#include "cpu/emit/emit.h"
#include "cpu/tiles.h"

namespace kiln::cpu {

struct TilePlan {
  // Depth counts steps, each of which takes a group of products.
  MatrixSizes sizes;
  int group = 1;
  // If not 0, the last of depth_dims has so many steps, and is a block that is scaled as one.
  int64_t scaled_steps = 0;
  // Steps that share one count and branch.
  int64_t unroll = kDepthUnroll;
  // If not 0, tiles are AMX's, and one instruction takes so many steps. They divide the last of
  // depth_dims, and a block's share of it.
  int amx_steps = 0;
  // What a packed weight takes, and what one step reads of a panel.
  int weight_bits = 0;
  int64_t panel_step_bytes = kCacheLineBytes;
  // The order in which depth walks InnerDims, and their sizes in that order, without the ones
  // and the group.
  Dims depth_order, depth_dims;
  int vector_lanes = 0;
  double cycles = 0;

  // The first `tall_tiles` row tiles have `tile_rows` rows and the rest one fewer, so that none is
  // left nearly empty. The last column tile may be narrow.
  int tile_rows = 0, tile_columns = 0;
  int64_t row_tiles = 0, tall_tiles = 0, column_tiles = 0;

  // A task is one batch, one block of row tiles and one block of column tiles.
  int64_t row_blocks = 1, column_blocks = 1;
  // Neighbouring tasks share their columns, not their rows.
  bool columns_outermost = false;

  // A block of depth has one step of the dimensions before `split_dim`, `split_chunk` steps of it,
  // and all of those after it.
  int64_t split_dim = 0, split_chunk = 0;

  enum class Right : uint8_t {
    kInPanels,  // It is packed already.
    kInPlace,   // It is narrow or hardly reused, and read where it lies.
    kRepacked,  // Each task copies its block into panels.
  };
  Right right = Right::kRepacked;
  // Its panels are narrow and read once, so their speed is that of memory.
  bool streams = false;
  // It is read in place, and each step of depth moves far through a large array.
  bool has_far_rows = false;

  // How many blocks there are along each dimension up to `split_dim`.
  Dims DepthBlocks() const;
  // The size of a block along each dimension from `split_dim` on.
  Dims BlockDepth() const;
  int64_t BlockColumnTiles() const;
  int64_t BlockRows() const;
};

// Which sizes a call may make smaller.
struct Varying {
  bool batches = false, rows = false, columns = false, depth = false;
  bool any() const { return batches || rows || columns || depth; }
};

// Given `parts`, the plan is for one of them, on one thread. If a size varies, the blocks are the
// largest that the caches allow; if it is the rows, the plan is for a slab of them, in tiles of one
// height.
TilePlan PlanTiles(Generator& generator, const HloInstruction& contraction,
                   std::optional<int64_t> parts, Varying varying = {});

// Where operand `side` has the factor for one product. `depth` indexes the plan's depth_dims, and
// `member` the group.
Index FactorIndex(const HloInstruction& contraction, const TilePlan& plan, int side,
                  const Affine& batch, const Affine& row, const Affine& column, const Index& depth,
                  const Affine& member = 0);

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_TILE_PLAN_H_
