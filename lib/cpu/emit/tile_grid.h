// Which tiles and blocks of a contraction's plan a call has, and how they make up tasks.
#ifndef KILN_CPU_EMIT_TILE_GRID_H_
#define KILN_CPU_EMIT_TILE_GRID_H_

#include <functional>
#include <map>
#include <optional>

#include "cpu/emit/extents.h"
#include "cpu/emit/tile_plan.h"

namespace kiln::cpu {

// The rows that are needed are numbered without gaps, so that tiles are full however the others lie
// between them.
class TileGrid {
 public:
  struct Range {
    Affine begin, end;
  };
  // One batch, one block of row tiles and one block of column tiles.
  struct Cell {
    Affine batch;
    Range row_tiles, column_tiles;
    // How many columns the batch has, and how many blocks of depth: at least one.
    Affine columns, depth_blocks;
    // How many blocks of depth there are along each dimension, and where each dimension ends.
    Index blocks_along, depth_ends;
    // By dimension of depth, where masks make the products zero. It may lie outside the dimension.
    std::map<int64_t, Affine> masked_from;
    // The row tiles that work through the same weights before any goes on to the next, and the
    // bytes of those that each asks for at a step.
    Affine first_prefetcher, prefetchers, prefetched_bytes;
  };
  // So that all blocks have one shape, the last along the split dimension starts early; `skipped`
  // is how many of its steps were already done. `ends` are within the block.
  struct Depth {
    Index origin, ends;
    Affine skipped;
  };

  TileGrid(Generator& generator, const HloInstruction& contraction, const Limits& limits,
           const std::optional<Part>& part);

  const TilePlan& plan() const { return plan_; }
  const Affine& cells() const { return cells_; }
  const Affine& rows() const { return row_count_; }
  const Portion& portion() const { return portion_; }

  Cell CellAt(const Affine& number);
  Depth DepthAt(const Cell& cell, const Affine& block);
  Affine FirstRow(const Affine& tile);
  // Emits `body` for each height that a tile may have, to run if this one has it. The last tile may
  // have more rows than count, which repeat the last that does.
  void ForHeightOf(const Affine& tile, const std::function<void(int rows)>& body);
  void IfRowCounts(const Affine& row, const std::function<void()>& body);
  // Its place among all the rows of its batch.
  Affine RowAt(const Affine& row);

 private:
  void FindLiveBox(const Limits& limits);
  std::map<int64_t, Affine> InnerEnds(const Affine& batch);
  std::map<int64_t, Affine> MaskedFrom(const Affine& batch);
  void CutIntoCells();
  Range Share(const Affine& i, const Affine& parts, const Affine& total);

  Generator& generator_;
  Loops& loops_;
  const HloInstruction& op_;
  const std::optional<Part> part_;
  LiveBox batches_, rows_;
  Affine first_batch_, first_row_, row_count_, columns_;
  // How many rows the left operand has room for.
  Affine room_;
  Varying varying_;
  TilePlan plan_;
  Portion portion_;
  // The row tiles are dealt into slabs, and those of each into blocks.
  Affine row_tiles_, column_tiles_, slabs_, row_blocks_, column_blocks_, cells_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_TILE_GRID_H_
