#include "cpu/emit/tile_grid.h"

#include <algorithm>
#include <utility>

#include "ir/dims.h"

namespace kiln::cpu {

TileGrid::TileGrid(Generator& generator, const HloInstruction& contraction, const Limits& limits,
                   const std::optional<Part>& part)
    : generator_(generator), loops_(generator.loops()), op_(contraction), part_(part) {
  FindLiveBox(limits);
  row_count_ = CountOf(loops_, rows_.ends);
  // Tiles keep to a room by their rows, so that no load needs a test.
  const MatrixSizes sizes = MatrixSizesOf(op_);
  room_ = sizes.rows;
  if (const HloInstruction* left = RowsIn(op_);
      left && generator.BufferOf(*left).room && !rows_.is_whole()) {
    room_ =
        loops_.Min(*std::exchange(generator.BufferOf(*left).room, {}) / sizes.depth, sizes.rows);
    row_count_ = loops_.Min(row_count_, room_);
  }
  varying_ = {!batches_.is_whole(), !rows_.is_whole(), !columns_.is_constant(),
              !InnerEnds(first_batch_).empty()};
  plan_ = PlanTiles(generator, op_, part ? std::optional(part->count) : std::nullopt, varying_);
  // Reading the weights takes as long as a few rows do.
  portion_ =
      portion_.Times(loops_, CountOf(loops_, batches_.ends), plan_.sizes.batches)
          .Times(loops_, loops_.Max(row_count_, std::min(kFewRowsInMemory, row_count_.max())),
                 row_count_.max())
          .Times(loops_, columns_, plan_.sizes.columns);
  for (const auto& [d, end] : MaskedFrom(first_batch_))
    portion_ = portion_.Times(loops_, loops_.Clamp(end, plan_.depth_dims[d]), plan_.depth_dims[d]);
  CutIntoCells();
}

void TileGrid::FindLiveBox(const Limits& limits) {
  const MatrixSizes sizes = MatrixSizesOf(op_);
  if (const auto* conv = op_.attrs_if<ConvolutionAttrs>()) {
    batches_ = BoxOf(loops_, {sizes.batches}, {});
    rows_ = BoxOf(loops_, op_.dims(), limits)
                .Of(Complement(op_.shape().rank(), {conv->output_feature}));
    columns_ = sizes.columns;
    return;
  }
  const Dims dims = {sizes.batches, sizes.rows, sizes.columns};
  LiveBox box = BoxOf(loops_, dims, limits);
  if (part_) {
    const int64_t across_batches = std::min(part_->count, sizes.batches);
    const Dims own = {sizes.batches / across_batches, sizes.rows / (part_->count / across_batches),
                      sizes.columns};
    box = PartOf(loops_, box, *part_, own);
    const Affine start = part_->index * (own[0] * own[1]);
    first_batch_ = start / sizes.rows;
    first_row_ = loops_.Opaque(start % sizes.rows);
  }
  batches_ = box.Of({0});
  rows_ = box.Of({1});
  // Lanes have no gaps.
  const LiveBox columns = box.Of({2});
  columns_ = columns.ends[0] * (sizes.columns / columns.dims[0]);
}

// Both sides must have the same end, which so depends on no row or column.
std::map<int64_t, Affine> TileGrid::InnerEnds(const Affine& batch) {
  const MatrixSizes sizes = MatrixSizesOf(op_);
  const Index any = loops_.context().Variables({sizes.rows, sizes.columns});
  return generator_.InnerEnds(op_, ResultIndex(op_, batch, any[0], any[1]));
}

std::map<int64_t, Affine> TileGrid::MaskedFrom(const Affine& batch) {
  std::map<int64_t, Affine> ends;
  if (!varying_.depth) return ends;
  const std::map<int64_t, Affine> of_loops = InnerEnds(batch);
  for (int64_t d = 0; int64_t loop : plan_.depth_order) {
    if (of_loops.contains(loop)) ends[d] = of_loops.at(loop);
    d += InnerDims(op_)[loop] > 1 ? 1 : 0;
  }
  return ends;
}

void TileGrid::CutIntoCells() {
  row_tiles_ =
      varying_.rows ? (row_count_ + (plan_.tile_rows - 1)) / plan_.tile_rows : plan_.row_tiles;
  column_tiles_ = (columns_ + (plan_.tile_columns - 1)) / plan_.tile_columns;
  const Affine batches = CountOf(loops_, batches_.ends);
  slabs_ = 1;
  row_blocks_ = plan_.row_blocks;
  column_blocks_ = plan_.column_blocks;
  if (varying_.any()) {
    slabs_ = loops_.OverRoundingUp(row_tiles_, CeilDiv(plan_.row_tiles, plan_.row_blocks));
    row_blocks_ = 1;
    column_blocks_ = loops_.OverRoundingUp(column_tiles_, plan_.BlockColumnTiles());
  }
  if (varying_.any() && !part_) {
    // As ChooseBlocks does, but the second side is cut only for the sake of a few tasks.
    const Affine wanted =
        loops_.OverRoundingUp(portion_.Tasks(loops_, plan_.cycles), loops_.Times(batches, slabs_));
    const int64_t least = plan_.right == TilePlan::Right::kRepacked ? kRowsToHideWeights : 1;
    const Affine most_row_blocks =
        loops_.Max(loops_.Over(row_tiles_, slabs_) / CeilDiv(least, plan_.tile_rows), 1);
    const auto cut = [&](Affine& blocks, const Affine& most, const Affine& other,
                         const Affine& cells) {
      blocks = loops_.Min(loops_.Max(blocks, loops_.OverRoundingUp(cells, other)), most);
    };
    const Affine few = loops_.Min(wanted, kFewTasks / 2);
    if (plan_.columns_outermost) cut(column_blocks_, column_tiles_, 1, wanted);
    cut(row_blocks_, most_row_blocks, column_blocks_, plan_.columns_outermost ? few : wanted);
    if (!plan_.columns_outermost) cut(column_blocks_, column_tiles_, row_blocks_, few);
  }
  cells_ = CountOf(loops_, {batches, slabs_, row_blocks_, column_blocks_});
}

TileGrid::Range TileGrid::Share(const Affine& i, const Affine& parts, const Affine& total) {
  const Affine part = loops_.Opaque(i);
  const Affine begin = PartStart(loops_, part, parts, total);
  return {loops_.Name(loops_.Emit(begin), begin.min(), std::min(begin.max(), total.max() - 1)),
          loops_.Opaque(PartStart(loops_, part + 1, parts, total))};
}

TileGrid::Cell TileGrid::CellAt(const Affine& number) {
  const Dims order = plan_.columns_outermost ? Dims{0, 1, 3, 2} : Dims{0, 1, 2, 3};
  const Index counts = {CountOf(loops_, batches_.ends), slabs_, row_blocks_, column_blocks_};
  const Index at = Pick(PositionOf(loops_, number, Pick(counts, order)), order);
  const Affine first_block = loops_.Times(at[1], row_blocks_),
               blocks = loops_.Times(slabs_, row_blocks_);
  Cell cell = {.batch = loops_.Opaque(first_batch_ + OffsetOf(loops_, at[0], batches_)),
               .row_tiles = Share(first_block + at[2], blocks, row_tiles_),
               .column_tiles = Share(at[3], column_blocks_, column_tiles_),
               .columns = columns_};
  cell.masked_from = MaskedFrom(cell.batch);
  cell.depth_ends = {plan_.depth_dims.begin(), plan_.depth_dims.end()};
  for (const auto& [d, end] : cell.masked_from)
    cell.depth_ends[d] = loops_.Clamp(end, cell.depth_ends[d]);
  for (int64_t d = 0; d <= plan_.split_dim; ++d) {
    const int64_t chunk = d == plan_.split_dim ? plan_.split_chunk : 1;
    cell.blocks_along.push_back(loops_.Max((cell.depth_ends[d] + (chunk - 1)) / chunk, 1));
  }
  cell.depth_blocks = CountOf(loops_, cell.blocks_along);
  // A task goes on to the next block of depth with its own row tiles alone.
  const bool is_alone = Product(plan_.DepthBlocks()) > 1;
  cell.first_prefetcher =
      is_alone ? cell.row_tiles.begin : PartStart(loops_, first_block, blocks, row_tiles_);
  cell.prefetchers = loops_.Over(row_tiles_, is_alone ? blocks : slabs_);
  // A group of steps asks for one line at most if it is not known how many tiles there are.
  if (!cell.prefetchers.is_constant())
    cell.prefetchers = loops_.Max(cell.prefetchers, kDepthUnroll);
  cell.prefetched_bytes = loops_.OverRoundingUp(plan_.panel_step_bytes, cell.prefetchers);
  cell.prefetched_bytes = loops_.Max(cell.prefetched_bytes, 1);
  return cell;
}

TileGrid::Depth TileGrid::DepthAt(const Cell& cell, const Affine& block) {
  Depth depth = {PositionOf(loops_, block, cell.blocks_along)};
  for (Affine& position : depth.origin) position = loops_.Opaque(position);
  const Affine nominal = depth.origin.back() * plan_.split_chunk;
  depth.origin.back() = loops_.Min(nominal, plan_.depth_dims[plan_.split_dim] - plan_.split_chunk);
  depth.skipped = nominal - depth.origin.back();
  depth.ends = {cell.depth_ends.begin() + plan_.split_dim, cell.depth_ends.end()};
  depth.ends[0] = depth.ends[0] == plan_.depth_dims[plan_.split_dim]
                      ? plan_.split_chunk
                      : loops_.Clamp(depth.ends[0] - depth.origin.back(), plan_.split_chunk);
  // With no depth at all there is still a block, which writes the zeros.
  for (int64_t d = 0; d < plan_.split_dim; ++d)
    depth.ends[0] = loops_.Times(depth.ends[0], loops_.Min(cell.depth_ends[d], 1));
  depth.origin.resize(plan_.depth_dims.size());
  return depth;
}

Affine TileGrid::FirstRow(const Affine& tile) {
  if (varying_.rows) return tile * plan_.tile_rows;
  return tile * (plan_.tile_rows - 1) + loops_.Min(tile, plan_.tall_tiles);
}

void TileGrid::ForHeightOf(const Affine& tile, const std::function<void(int)>& body) {
  if (!varying_.rows) {
    loops_.If(Affine(plan_.tall_tiles - 1) - tile, [&] { body(plan_.tile_rows); });
    return loops_.If(tile - plan_.tall_tiles, [&] { body(plan_.tile_rows - 1); });
  }
  const int64_t step = CeilDiv(plan_.tile_rows, kTileHeights);
  const Value kind =
      loops_.Emit((loops_.Min(row_count_ - FirstRow(tile), plan_.tile_rows) - 1) / step);
  for (int64_t i = 0; i * step < plan_.tile_rows; ++i) {
    loops_.If(Compare(Comparison::kEq, kind, loops_.code().Index(i)),
              [&] { body(std::min<int>((i + 1) * step, plan_.tile_rows)); });
  }
}

void TileGrid::IfRowCounts(const Affine& row, const std::function<void()>& body) {
  varying_.rows ? loops_.If(row_count_ - 1 - row, body) : body();
}

Affine TileGrid::RowAt(const Affine& row) {
  if (!varying_.rows) return first_row_ + row;
  const Affine counted = loops_.Min(row, row_count_ - 1);
  const Affine place =
      first_row_ +
      OffsetOf(loops_, loops_.Name(loops_.Emit(counted), 0, row_count_.max() - 1), rows_);
  return room_.is_constant()
             ? place
             : loops_.Name(loops_.Emit(loops_.Min(place, room_ - 1)), 0, place.max());
}

}  // namespace kiln::cpu
