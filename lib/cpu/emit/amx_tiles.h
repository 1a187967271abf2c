// The tiles of a contraction in AMX's registers, for a plan that has amx_steps.
#ifndef KILN_CPU_EMIT_AMX_TILES_H_
#define KILN_CPU_EMIT_AMX_TILES_H_

#include <array>
#include <functional>
#include <optional>

#include "cpu/emit/scaled_factors.h"
#include "cpu/emit/tasks.h"
#include "cpu/emit/tile_plan.h"

namespace kiln::cpu {

// A tile is up to two by two matrices of sums, and one instruction takes a *chunk* of depth. Panels
// are read where they lie, unless they hold nibbles or have too few columns. Rows may lie anywhere,
// so a strip's are first copied together. What a matrix has past the last row or column is left as
// it happens to be, and so are its sums.
class AmxTiles {
 public:
  // One tile's rows, and one block of depth.
  struct Strip {
    Affine first_row, end_row;
    // The block's number, and how much of it is done already, as in TileGrid::Depth.
    Affine block, skipped;
    // With room for whole tiles, and rows of `sums_stride` elements.
    Buffer sums;
    int64_t sums_stride;
    // Where operand `side` has a factor. `within` indexes the block.
    std::function<Index(int side, const Affine& row, const Affine& column, const Index& within,
                        const Affine& member)>
        factor;
  };

  AmxTiles(Generator& generator, const HloInstruction& contraction, const TilePlan& plan,
           Tasks& tasks);

  // Gives the registers their sizes while `body` runs, which holds all the calls below.
  void Configured(const std::function<void()>& body);
  void Start(const Strip& strip);
  // Adds the strip's products for these columns to its sums.
  void EmitTile(const Affine& column, int columns);

 private:
  struct Place {
    Buffer buffer;
    Affine offset;
  };

  Value Codes(int side, const Index& index);
  // Nothing if memory does not have them as they are.
  std::optional<Place> Locate(int side, const Index& index);

  // Over all but the last dimension of the block of depth, and over that one.
  void ForRuns(const std::function<void(const Index& run)>& body, const Index& outer = {});
  void ForChunks(const Index& run, const std::function<void(const Index& first)>& body);
  // Emits `body` for each matrix of rows, to run if the strip reaches it.
  void ForHalves(const std::function<void(int half)>& body);
  void ForSums(int columns, const std::function<void(int matrix, int row, int column)>& body);

  Value LeftAddress(const Index& first, const Affine& row_in_tile);
  Affine LeftSumOffset(const Index& run, const Affine& row) const;
  void CopyRow(const Affine& row, const Index& run);
  Value RightAddress(const Index& first, const Affine& column, int columns, int panel);
  void Multiply(const Index& run, const Affine& column, int columns);
  void AddScaled(const Index& run, const Affine& column, int columns);

  Generator& generator_;
  Loops& loops_;
  const HloInstruction& op_;
  const TilePlan& plan_;
  const int steps_, chunk_bytes_;
  std::array<const HloInstruction*, 2> codes_;
  std::optional<ScaledFactors> scaled_;
  Buffer left_, right_, products_, left_sums_;
  Strip strip_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_AMX_TILES_H_
