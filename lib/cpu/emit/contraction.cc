#include <algorithm>

#include "codegen/math/elements.h"
#include "codegen/reduction.h"
#include "cpu/emit/kernel.h"
#include "cpu/emit/tile_plan.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

using Right = TilePlan::Right;

class ContractionEmitter {
 public:
  ContractionEmitter(Generator& generator, const HloInstruction& fusion, const Buffer& result,
                     Tasks& tasks, const std::optional<Part>& part)
      : generator_(generator),
        loops_(generator.loops()),
        op_(TiledContractionIn(fusion)),
        root_(*fusion.callee()->root()),
        result_(result),
        tasks_(tasks),
        part_(part),
        plan_(PlanTiles(generator, op_, part ? std::optional(part->count) : std::nullopt)),
        depth_blocks_(Product(plan_.DepthBlocks())),
        block_columns_(plan_.BlockColumnTiles() * plan_.tile_columns),
        finishes_in_registers_(plan_.sizes.depth <= kShallowDepth &&
                               EpilogueSize() <= kSmallEpilogue) {
    sums_ = tasks.Scratch(
        op_.type(), (depth_blocks_ > 1 ? plan_.BlockRows() : plan_.tile_rows) * block_columns_);
    if (plan_.right == Right::kRepacked) {
      packed_block_ = part ? part->memo : tasks.Memo();
      panels_ = tasks.Scratch(op_.type(), Product(plan_.BlockDepth()) * block_columns_);
    }
  }

  void Emit() {
    const Dims order = plan_.columns_outermost ? Dims{0, 2, 1} : Dims{0, 1, 2};
    const Dims grid = Pick(Dims{plan_.sizes.batches, plan_.row_blocks, plan_.column_blocks}, order);
    Affine first_batch;
    if (part_) {
      const int64_t rows = MatrixSizesOf(op_).rows;
      const Affine start = part_->index * (plan_.sizes.batches * plan_.sizes.rows);
      first_batch = start / rows;
      first_row_ = loops_.Opaque(start % rows);
    }
    const auto task = [&](const Affine& number) {
      const Index cell = Pick(Delinearize(number, grid), order);
      batch_ = loops_.Opaque(first_batch + cell[0]);
      row_tiles_ = Share(cell[1], plan_.row_blocks, plan_.row_tiles);
      column_tiles_ = Share(cell[2], plan_.column_blocks, plan_.column_tiles);
      loops_.For(0, depth_blocks_, [&](const Affine& block) { EmitBlock(block); });
    };
    part_ ? loops_.For(0, Product(grid), task) : tasks_.Share(Product(grid), plan_.cycles, task);
  }

 private:
  struct Range {
    Affine begin, end;
  };

  int64_t EpilogueSize() {
    AffineContext& context = loops_.context();
    const int lanes = static_cast<int>(std::min<int64_t>(plan_.vector_lanes, plan_.sizes.columns));
    const Index index = IndexAfter(op_, ResultIndex(op_, 0, 0, context.Lane(lanes)), root_);
    return TraceElement(root_, index, context, loops_.native_lanes(), &op_).size;
  }

  Range Share(const Affine& i, int64_t parts, int64_t total) {
    const Affine part = loops_.Opaque(i);
    return {loops_.Opaque(PartStart(part, parts, total)),
            loops_.Opaque(PartStart(part + 1, parts, total))};
  }

  void ForColumnTiles(const std::function<void(const Affine& column, int count)>& body) {
    loops_.ForSteps(column_tiles_.begin, column_tiles_.end, plan_.sizes.columns, plan_.tile_columns,
                    body);
  }

  // The position in depth of the first step of a block. So that all blocks have one shape, the last
  // along the split dimension starts early; `skipped` is how many of its steps were already done.
  Index BlockOrigin(const Affine& block, Affine* skipped = nullptr) {
    Index origin = Delinearize(block, plan_.DepthBlocks());
    for (Affine& position : origin) position = loops_.Opaque(position);
    const Affine nominal = origin.back() * plan_.split_chunk;
    origin.back() = loops_.Min(nominal, plan_.depth_dims[plan_.split_dim] - plan_.split_chunk);
    if (skipped != nullptr) *skipped = nominal - origin.back();
    origin.resize(plan_.depth_dims.size());
    return origin;
  }

  // `within` indexes the current block of depth.
  Index Factor(int side, const Affine& row, const Affine& column, const Index& within,
               const Affine& member = 0) const {
    Index depth = origin_;
    for (size_t i = 0; i < within.size(); ++i) {
      depth[plan_.split_dim + i] = depth[plan_.split_dim + i] + within[i];
    }
    return FactorIndex(op_, plan_, side, batch_, first_row_ + row, column, depth, member);
  }

  Affine ColumnInBlock(const Affine& column) const {
    return column - column_tiles_.begin * plan_.tile_columns;
  }

  Affine PanelOffset(const Affine& tile_column, const Index& within) const {
    const Dims depth = plan_.BlockDepth();
    return ColumnInBlock(tile_column) * Product(depth) +
           Linearize(within, depth) * plan_.tile_columns;
  }

  void EmitBlock(const Affine& block) {
    block_ = block;
    origin_ = BlockOrigin(block, &skipped_);
    if (plan_.right == Right::kRepacked) {
      // The task before this one, on this thread, may have left the very same block in the panels.
      const Value wanted =
          loops_.Emit((batch_ * plan_.column_tiles + column_tiles_.begin) * depth_blocks_ + block);
      loops_.If(Compare(Comparison::kNe, Load(packed_block_, Scalar::kS64), wanted), [&] {
        ForColumnTiles([&](const Affine& column, int count) { Pack(column, count); });
        Store(packed_block_, wanted);
      });
    }
    const Affine block_row = FirstRow(row_tiles_.begin);
    loops_.For(row_tiles_.begin, row_tiles_.end, [&](const Affine& tile) {
      const Affine row = FirstRow(tile);
      sums_.origin = (depth_blocks_ > 1 ? block_row : row) * block_columns_ +
                     column_tiles_.begin * plan_.tile_columns;
      loops_.If(Affine(plan_.tall_tiles - 1) - tile,
                [&] { EmitStrip(tile, row, plan_.tile_rows); });
      loops_.If(tile - plan_.tall_tiles, [&] { EmitStrip(tile, row, plan_.tile_rows - 1); });
      if (finishes_in_registers_) return;
      loops_.If(block - (depth_blocks_ - 1), [&] { EmitEpilogue(row, FirstRow(tile + 1)); });
    });
  }

  Affine FirstRow(const Affine& tile) {
    return tile * (plan_.tile_rows - 1) + loops_.Min(tile, plan_.tall_tiles);
  }

  void Pack(const Affine& column, int count) {
    const auto depth_of = [](const Index& position) {
      return Index(position.begin(), position.end() - 1);
    };
    const auto index = [&](const Index& at) {
      return Factor(1, 0, column + at.back(), depth_of(at));
    };
    const auto offset = [&](const Index& at) {
      return PanelOffset(column, depth_of(at)) + at.back();
    };
    EmitFill(generator_, {op_.operand(1), Join(plan_.BlockDepth(), Dims{count}), index, offset},
             {panels_});
  }

  void EmitStrip(const Affine& tile, const Affine& row, int rows) {
    // Finds the rows' addresses outside the loops; the loads themselves are dead.
    for (int i = 0; i < rows; ++i) LeftFactors(row + i, {});
    ForColumnTiles([&](const Affine& column, int columns) {
      Tile at = {row, column, rows};
      for (int first = 0; first < columns; first += plan_.vector_lanes) {
        at.vectors.push_back(loops_.context().Lane(std::min(plan_.vector_lanes, columns - first)) +
                             first);
      }
      at.upcoming = Upcoming(tile, column, columns);
      EmitTile(at);
    });
  }

  struct Tile {
    Affine row, column;
    int rows;
    // The columns of each vector, from the tile's first.
    std::vector<Affine> vectors;
    // Where this tile starts to prefetch, for each of its panels.
    Values upcoming;
  };

  void EmitTile(const Tile& tile) {
    std::vector<Affine> offsets;
    Values sums;
    const Value zero = ElementOf(loops_.code(), Literal(Shape(op_.type(), {})), 0);
    for (int i = 0; i < tile.rows; ++i) {
      for (const Affine& vector : tile.vectors) {
        offsets.push_back((tile.row + i) * block_columns_ + tile.column + vector);
        sums.push_back(Splat(zero, vector.lanes()));
      }
    }
    const auto reload = [&] {
      Values earlier;
      for (const Affine& offset : offsets) earlier.push_back(loops_.Load(sums_, offset));
      return earlier;
    };
    sums = EmitDepthLoops(tile, {}, loops_.Where({block_ - 1}, reload, sums));
    for (size_t i = 0; i < sums.size(); ++i) {
      const size_t row = i / tile.vectors.size(), vector = i % tile.vectors.size();
      if (finishes_in_registers_) {
        EmitResult(tile.row + row, tile.column + tile.vectors[vector], sums[i]);
      } else {
        loops_.Store(sums_, offsets[i], sums[i]);
      }
    }
  }

  Values EmitDepthLoops(const Tile& tile, const Index& outer, Values sums) {
    const Dims dims = plan_.BlockDepth();
    const int64_t size = dims[outer.size()];
    const Affine begin = outer.empty() ? skipped_ : 0;
    const auto inside = [&](const Affine& step) { return Join(outer, Index{step}); };
    if (outer.size() + 1 < dims.size()) {
      return loops_.For(begin, size, sums, [&](const Affine& step, const Values& values) {
        return EmitDepthLoops(tile, inside(step), values);
      });
    }

    // Single steps up to the first whole group, counting groups from the end.
    const int64_t unroll = size < 2 * kDepthUnroll ? size : kDepthUnroll, odd = size % unroll;
    const Affine first_group = (begin - odd + unroll - 1) / unroll;
    sums = loops_.For(begin, first_group * unroll + odd, sums,
                      [&](const Affine& step, const Values& values) {
                        return EmitStep(tile, inside(step), values);
                      });
    return loops_.For(first_group, size / unroll, sums, [&](const Affine& group, Values values) {
      EmitPrefetches(tile, Linearize(inside(group * unroll), dims), unroll);
      for (int i = 0; i < unroll; ++i)
        values = EmitStep(tile, inside(group * unroll + odd + i), values);
      return values;
    });
  }

  Value LeftFactors(const Affine& row, const Index& within) {
    const Index index = Factor(0, row, 0, within, loops_.context().Lane(plan_.group));
    return plan_.group > 1 ? generator_.Bits(*op_.operand(0), index)
                           : generator_.EvaluateOne(*op_.operand(0), index);
  }

  Value RightFactors(const Tile& tile, const Affine& vector, const Index& within) {
    if (plan_.right == Right::kRepacked)
      return loops_.Load(panels_, PanelOffset(tile.column, within) + vector);
    if (plan_.group == 1)
      return generator_.EvaluateOne(*op_.operand(1), Factor(1, 0, tile.column + vector, within));
    const Affine lane = loops_.context().Lane(vector.lanes() * plan_.group);
    const Affine column = tile.column + vector.Uniform() + lane / plan_.group;
    return generator_.Bits(*op_.operand(1), Factor(1, 0, column, within, lane % plan_.group));
  }

  Values EmitStep(const Tile& tile, const Index& within, Values sums) {
    PrefetchRowAhead(tile, within);
    Values right;
    for (const Affine& vector : tile.vectors) right.push_back(RightFactors(tile, vector, within));
    auto sum = sums.begin();
    for (int i = 0; i < tile.rows; ++i) {
      const Value left = LeftFactors(tile.row + i, within);
      for (const Value& vector : right) {
        *sum = (plan_.group > 1 ? AddGroupProducts : AddProduct)(*sum, left, vector);
        ++sum;
      }
    }
    return sums;
  }

  // Weights come from memory. While the row tiles work through one block of them, each prefetches
  // its share of the next, so that none of them waits. A task goes on to the next block of depth
  // with its own row tiles alone.
  int64_t PrefetchingTiles() const {
    return plan_.row_tiles / (depth_blocks_ > 1 ? plan_.row_blocks : 1);
  }
  int64_t PrefetchBytesPerStep() const { return CeilDiv(kCacheLineBytes, PrefetchingTiles()); }

  Values Upcoming(const Affine& row_tile, const Affine& column, int columns) {
    if (plan_.right != Right::kInPanels || !plan_.columns_outermost || plan_.row_tiles == 1)
      return {};
    const Affine next = block_ + 1;
    const Index origin = BlockOrigin(next % depth_blocks_);
    const Affine shift = (column_tiles_.end - column_tiles_.begin) * plan_.tile_columns;
    const Value moves_on =
        Compare(Comparison::kEq, loops_.Emit(next), loops_.code().Index(depth_blocks_));
    const Affine first = loops_.Name(
        loops_.Emit(column) + Select(moves_on, loops_.Emit(shift), loops_.code().Index(0)), 0,
        2 * plan_.sizes.columns);
    const Affine turn = depth_blocks_ > 1 ? row_tile - row_tiles_.begin : row_tile;
    const Value share =
        loops_.Emit(turn * Product(plan_.BlockDepth()) * kCacheLineBytes / PrefetchingTiles());
    const int64_t panel = kCacheLineBytes / ByteWidth(op_.type());
    Values upcoming;
    for (int64_t i = 0; i < columns; i += panel) {
      const Index index = FactorIndex(op_, plan_, 1, batch_, 0, first + i, origin);
      upcoming.push_back(Advance(generator_.AddressOf(*op_.operand(1), index), Scalar::kU8, share));
    }
    return upcoming;
  }

  // Rows that lie far apart defeat the processor's own prefetching.
  void PrefetchRowAhead(const Tile& tile, Index within) {
    if (!plan_.has_far_rows) return;
    within.back() = within.back() + kRowsAhead;
    for (int column = 0; column < plan_.tile_columns;
         column += kCacheLineBytes / ByteWidth(op_.type())) {
      Prefetch(generator_.AddressOf(*op_.operand(1), Factor(1, 0, tile.column + column, within)));
    }
  }

  void EmitPrefetches(const Tile& tile, const Affine& step, int64_t steps) {
    for (const Value& panel : tile.upcoming) {
      for (int64_t byte = 0; byte < steps * PrefetchBytesPerStep(); byte += kCacheLineBytes) {
        Prefetch(loops_.Address({panel, ElementType::kU8}, step * PrefetchBytesPerStep() + byte));
      }
    }
  }

  void EmitEpilogue(const Affine& first_row, const Affine& end_row) {
    const int lanes =
        plan_.vector_lanes * (plan_.tile_columns % (2 * plan_.vector_lanes) == 0 ? 2 : 1);
    const int64_t steps_per_tile = plan_.tile_columns / lanes;
    const Affine end =
        loops_.Min(column_tiles_.end * steps_per_tile, CeilDiv(plan_.sizes.columns, lanes));
    loops_.For(first_row, loops_.Min(end_row, plan_.sizes.rows), [&](const Affine& row) {
      loops_.ForSteps(column_tiles_.begin * steps_per_tile, end, plan_.sizes.columns, lanes,
                      [&](const Affine& first, int count) {
                        const Affine column = first + loops_.context().Lane(count);
                        EmitResult(row, column, loops_.Load(sums_, row * block_columns_ + column));
                      });
    });
  }

  void EmitResult(const Affine& row, const Affine& column, Value sum) {
    generator_.Give(op_, sum);
    const Index index = IndexAfter(op_, ResultIndex(op_, batch_, first_row_ + row, column), root_);
    loops_.Store(result_, Linearize(index, root_.dims()), generator_.EvaluateOne(root_, index));
  }

  Generator& generator_;
  Loops& loops_;
  const HloInstruction& op_;
  const HloInstruction& root_;
  const Buffer& result_;
  Tasks& tasks_;
  const std::optional<Part> part_;
  const TilePlan plan_;
  const int64_t depth_blocks_, block_columns_;
  const bool finishes_in_registers_;
  Buffer sums_, panels_;
  Value packed_block_;

  // Where the code being emitted is.
  Affine batch_, first_row_, block_, skipped_;
  Range row_tiles_, column_tiles_;
  Index origin_;
};

}  // namespace

void EmitContraction(Generator& generator, const HloInstruction& fusion, const Buffer& result,
                     Tasks& tasks, const std::optional<Part>& part) {
  ContractionEmitter(generator, fusion, result, tasks, part).Emit();
}

}  // namespace kiln::cpu
