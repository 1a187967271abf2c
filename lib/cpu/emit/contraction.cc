#include <algorithm>

#include "codegen/code/dot_products.h"
#include "codegen/math/elements.h"
#include "codegen/reduction.h"
#include "cpu/emit/amx_tiles.h"
#include "cpu/emit/kernel.h"
#include "cpu/emit/scaled_factors.h"
#include "cpu/emit/tile_grid.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

using Right = TilePlan::Right;

class ContractionEmitter {
 public:
  ContractionEmitter(Generator& generator, const HloInstruction& fusion, const Limits& limits,
                     const Buffer& result, Tasks& tasks, const std::optional<Part>& part)
      : generator_(generator),
        loops_(generator.loops()),
        op_(TiledContractionIn(fusion)),
        root_(*fusion.callee()->root()),
        result_(result),
        tasks_(tasks),
        part_(part),
        grid_(generator, op_, limits, part),
        plan_(grid_.plan()),
        has_depth_blocks_(Product(plan_.DepthBlocks()) > 1),
        block_columns_(plan_.BlockColumnTiles() * plan_.tile_columns),
        finishes_in_registers_(plan_.sizes.depth <= kShallowDepth && plan_.scaled_steps == 0 &&
                               plan_.amx_steps == 0 && EpilogueSize() <= kSmallEpilogue) {
    sums_ = tasks.Scratch(
        op_.type(), (has_depth_blocks_ ? plan_.BlockRows() : plan_.tile_rows) * block_columns_);
    if (plan_.right == Right::kRepacked) {
      packed_block_ = part ? part->memo : tasks.Memo();
      panels_ = tasks.Scratch(op_.type(), Product(plan_.BlockDepth()) * block_columns_);
    }
    if (plan_.amx_steps > 0) {
      amx_.emplace(generator, op_, plan_, tasks);
    } else if (plan_.scaled_steps > 0 && scaled_.emplace(generator, op_).needs_left_sums()) {
      left_sums_ = tasks.Scratch(op_.type(), plan_.tile_rows * Product(ScaledBlocks()));
    }
  }

  void Emit() {
    amx_ ? amx_->Configured([&] { EmitTasks(); }) : EmitTasks();
  }

 private:
  void EmitTasks() {
    const auto task = [&](const Affine& number) {
      cell_ = grid_.CellAt(number);
      loops_.For(0, cell_.depth_blocks, [&](const Affine& block) { EmitBlock(block); });
    };
    part_ ? loops_.For(0, grid_.cells(), task)
          : tasks_.Share(grid_.cells(), plan_.cycles, task, grid_.portion());
  }

  int64_t EpilogueSize() {
    AffineContext& context = loops_.context();
    const int lanes = static_cast<int>(std::min<int64_t>(plan_.vector_lanes, plan_.sizes.columns));
    const Index index = IndexAfter(op_, ResultIndex(op_, 0, 0, context.Lane(lanes)), root_);
    return TraceElement(root_, index, context, loops_.native_lanes(), &op_).size;
  }

  void ForColumnTiles(const std::function<void(const Affine& column, int count)>& body) {
    loops_.ForSteps(cell_.column_tiles.begin, cell_.column_tiles.end, plan_.sizes.columns,
                    plan_.tile_columns, body);
  }

  // `within` indexes the current block of depth.
  Index DepthOf(const Index& within) const {
    Index depth = depth_.origin;
    for (size_t i = 0; i < within.size(); ++i) {
      depth[plan_.split_dim + i] = depth[plan_.split_dim + i] + within[i];
    }
    return depth;
  }

  // That this step comes before the masks' ends. No product is made of any other.
  Conditions IsUnmasked(const Index& within) const {
    Conditions facts;
    for (const auto& [d, end] : cell_.masked_from) facts.push_back(end - 1 - DepthOf(within)[d]);
    return facts;
  }

  // `row` is a place among all rows.
  Index Factor(int side, const Affine& row, const Affine& column, const Index& within,
               const Affine& member = 0) const {
    return FactorIndex(op_, plan_, side, cell_.batch, row, column, DepthOf(within), member);
  }

  // How many blocks with a scale of their own the current block of depth has.
  Dims ScaledBlocks() const {
    const Dims dims = plan_.BlockDepth();
    return {dims.begin(), dims.end() - 1};
  }

  Affine ColumnInBlock(const Affine& column) const {
    return column - cell_.column_tiles.begin * plan_.tile_columns;
  }

  Affine PanelOffset(const Affine& tile_column, const Index& within) const {
    const Dims depth = plan_.BlockDepth();
    return ColumnInBlock(tile_column) * Product(depth) +
           Linearize(within, depth) * plan_.tile_columns;
  }

  void EmitBlock(const Affine& block) {
    block_ = block;
    depth_ = grid_.DepthAt(cell_, block);
    if (plan_.right == Right::kRepacked) {
      // The task before this one, on this thread, may have left the very same block in the panels.
      const Value wanted =
          loops_.Emit((cell_.batch * plan_.column_tiles + cell_.column_tiles.begin) *
                          Product(plan_.DepthBlocks()) +
                      block);
      loops_.If(Compare(Comparison::kNe, Load(packed_block_, Scalar::kS64), wanted), [&] {
        ForColumnTiles([&](const Affine& column, int count) { Pack(column, count); });
        Store(packed_block_, wanted);
      });
    }
    const Affine block_row = grid_.FirstRow(cell_.row_tiles.begin);
    loops_.For(cell_.row_tiles.begin, cell_.row_tiles.end, [&](const Affine& tile) {
      const Affine row = grid_.FirstRow(tile);
      sums_.origin = (has_depth_blocks_ ? block_row : row) * block_columns_ +
                     cell_.column_tiles.begin * plan_.tile_columns;
      amx_ ? EmitAmxStrip(row)
           : grid_.ForHeightOf(tile, [&](int rows) { EmitStrip(tile, row, rows); });
      if (finishes_in_registers_) return;
      loops_.If(block + 1 - cell_.depth_blocks,
                [&] { EmitEpilogue(row, grid_.FirstRow(tile + 1)); });
    });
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
    EmitFill(generator_,
             {op_.operand(1), Join(plan_.BlockDepth(), Dims{count}), index, offset,
              Join(depth_.ends, Index{count}),
              [&](const Index& at) { return IsUnmasked(depth_of(at)); }},
             {panels_});
  }

  void EmitStrip(const Affine& tile, const Affine& row, int rows) {
    Index places;
    for (int i = 0; i < rows; ++i) places.push_back(grid_.RowAt(row + i));
    // Finds the rows' addresses outside the loops; the loads themselves are dead.
    for (const Affine& place : places) LeftFactors(place, {});
    if (left_sums_.pointer) SumLeftCodes(places);
    ForColumnTiles([&](const Affine& column, int columns) {
      Tile at = {row, column, places};
      for (int first = 0; first < columns; first += plan_.vector_lanes) {
        at.vectors.push_back(loops_.context().Lane(std::min(plan_.vector_lanes, columns - first)) +
                             first);
      }
      at.upcoming = Upcoming(tile, column, columns);
      EmitTile(at);
    });
  }

  void EmitAmxStrip(const Affine& row) {
    amx_->Start({row, loops_.Min(row + plan_.tile_rows, grid_.rows()), block_, depth_.skipped,
                 sums_, block_columns_, [&](int side, const Affine& number, const auto&... rest) {
                   return Factor(side, side == 0 ? grid_.RowAt(number) : 0, rest...);
                 }});
    ForColumnTiles([&](const Affine& column, int columns) { amx_->EmitTile(column, columns); });
  }

  void SumLeftCodes(const Index& places) {
    const Affine members =
        loops_.context().Lane(static_cast<int>(plan_.scaled_steps) * plan_.group);
    loops_.ForEach(ScaledBlocks(), [&](const Index& block) {
      for (int64_t i = 0; i < std::ssize(places); ++i) {
        const Value codes =
            scaled_->Codes(0, Factor(0, places[i], 0, Join(block, Index{0}), members));
        loops_.Store(left_sums_, Linearize(block, ScaledBlocks()) * plan_.tile_rows + i,
                     Cast(SumOfLanes(codes), Scalar::kF32));
      }
    });
  }

  struct Tile {
    Affine row, column;
    // Where each of its rows is.
    Index places;
    // The columns of each vector, from the tile's first.
    std::vector<Affine> vectors;
    // Where this tile starts to prefetch, for each of its panels.
    Values upcoming;
  };

  Affine SumsOffset(const Tile& tile, int64_t row, const Affine& vector) const {
    return (tile.row + row) * block_columns_ + tile.column + vector;
  }

  void EmitTile(const Tile& tile) {
    std::vector<Affine> offsets;
    Values sums;
    const Value zero = ElementOf(loops_.code(), Literal(Shape(op_.type(), {})), 0);
    for (int i = 0; i < std::ssize(tile.places); ++i) {
      for (const Affine& vector : tile.vectors) {
        offsets.push_back(SumsOffset(tile, i, vector));
        sums.push_back(Splat(zero, vector.lanes()));
      }
    }
    // The integers take the registers, so the scaled sums stay in memory.
    if (scaled_) {
      loops_.If(block_ * -1, [&] {
        for (size_t i = 0; i < sums.size(); ++i) loops_.Store(sums_, offsets[i], sums[i]);
      });
      EmitDepthLoops(tile, {}, {});
      return;
    }
    const auto reload = [&] {
      Values earlier;
      for (const Affine& offset : offsets) earlier.push_back(loops_.Load(sums_, offset));
      return earlier;
    };
    sums = EmitDepthLoops(tile, {}, loops_.Where({block_ - 1}, reload, sums));
    for (size_t i = 0; !finishes_in_registers_ && i < sums.size(); ++i)
      loops_.Store(sums_, offsets[i], sums[i]);
    for (size_t row = 0; finishes_in_registers_ && row < tile.places.size(); ++row) {
      grid_.IfRowCounts(tile.row + row, [&] {
        for (size_t i = row * tile.vectors.size(); const Affine& vector : tile.vectors)
          EmitResult(tile.places[row], tile.column + vector, sums[i++]);
      });
    }
  }

  Values EmitDepthLoops(const Tile& tile, const Index& outer, Values sums) {
    const Dims dims = plan_.BlockDepth();
    const Affine begin = outer.empty() ? depth_.skipped : 0, end = depth_.ends[outer.size()];
    if (outer.size() + 1 < dims.size()) {
      return loops_.For(begin, end, sums, [&](const Affine& step, const Values& values) {
        return EmitDepthLoops(tile, Join(outer, Index{step}), values);
      });
    }
    if (!scaled_) return EmitSteps(tile, outer, begin, end, sums);
    EmitScaledBlock(tile, outer);
    return {};
  }

  void EmitScaledBlock(const Tile& tile, const Index& block) {
    Values products;
    for (size_t i = 0; i < tile.places.size() * tile.vectors.size(); ++i) {
      products.push_back(Splat(loops_.code().Integer(Scalar::kS32, 0),
                               tile.vectors[i % tile.vectors.size()].lanes()));
    }
    products = EmitSteps(tile, block, 0, plan_.scaled_steps, products);
    if (scaled_->has_nibbles())
      std::ranges::transform(products, products.begin(), FinishNibbleProducts);
    const Index first = Join(block, Index{0});
    for (int column = 0; plan_.streams && column < plan_.tile_columns;
         column += kCacheLineBytes / 4)
      scaled_->PrefetchScales(Factor(1, 0, tile.column + plan_.tile_columns + column, first));
    auto product = products.begin();
    for (int64_t i = 0; i < std::ssize(tile.places); ++i) {
      const Affine at = Linearize(block, ScaledBlocks()) * plan_.tile_rows + i;
      const Value left_sum = left_sums_.pointer ? loops_.Load(left_sums_, at) : Value();
      for (const Affine& vector : tile.vectors) {
        const Affine offset = SumsOffset(tile, i, vector);
        loops_.Store(sums_, offset,
                     scaled_->Add(loops_.Load(sums_, offset), *product++,
                                  Factor(0, tile.places[i], 0, first),
                                  Factor(1, 0, tile.column + vector, first), left_sum));
      }
    }
  }

  // Along the last dimension of depth.
  Values EmitSteps(const Tile& tile, const Index& outer, const Affine& begin, const Affine& end,
                   Values sums) {
    const Dims dims = plan_.BlockDepth();
    const auto inside = [&](const Affine& step) { return Join(outer, Index{step}); };
    // Single steps up to the first whole group, counting groups from the end.
    const int64_t unroll = dims.back() < 2 * plan_.unroll ? dims.back() : plan_.unroll;
    const Affine odd = loops_.Opaque(end % unroll),
                 first_group = (begin - odd + unroll - 1) / unroll;
    sums = loops_.For(begin, loops_.Min(first_group * unroll + odd, end), sums,
                      [&](const Affine& step, const Values& values) {
                        return EmitStep(tile, inside(step), values);
                      });
    return loops_.For(first_group, end / unroll, sums, [&](const Affine& group, Values values) {
      EmitPrefetches(tile, Linearize(inside(group * unroll), dims), unroll);
      PrefetchStreams(tile, inside(group * unroll), unroll);
      for (int i = 0; i < unroll; ++i)
        values = EmitStep(tile, inside(group * unroll + odd + i), values);
      return values;
    });
  }

  Value Evaluate(int side, const Index& index, const Index& within) {
    return loops_.Assuming(IsUnmasked(within),
                           [&] { return generator_.Evaluate(*op_.operand(side), index); })[0];
  }

  Value LeftFactors(const Affine& row, const Index& within) {
    const Index index = Factor(0, row, 0, within, loops_.context().Lane(plan_.group));
    return plan_.group > 1 ? Group(0, index) : Evaluate(0, index, within);
  }

  Value Group(int side, const Index& index) {
    const Value bits =
        scaled_ ? scaled_->Codes(side, index) : generator_.Bits(*op_.operand(side), index);
    return plan_.group == 2 && ByteWidth(bits.type()) == 1 ? Cast(bits, Scalar::kS16) : bits;
  }

  Value RightFactors(const Tile& tile, const Affine& vector, const Index& within) {
    if (plan_.right == Right::kRepacked)
      return loops_.Load(panels_, PanelOffset(tile.column, within) + vector);
    if (plan_.group == 1) return Evaluate(1, Factor(1, 0, tile.column + vector, within), within);
    const Affine lane = loops_.context().Lane(vector.lanes() * plan_.group);
    const Affine column = tile.column + vector.Uniform() + lane / plan_.group;
    return Group(1, Factor(1, 0, column, within, lane % plan_.group));
  }

  Values EmitStep(const Tile& tile, const Index& within, Values sums) {
    PrefetchRowAhead(tile, within);
    Values right;
    for (const Affine& vector : tile.vectors) right.push_back(RightFactors(tile, vector, within));
    const auto add = plan_.group == 1                    ? AddProduct
                     : scaled_ && scaled_->has_nibbles() ? AddNibbleProducts
                                                         : AddGroupProducts;
    auto sum = sums.begin();
    for (const Affine& place : tile.places) {
      const Value left = LeftFactors(place, within);
      for (const Value& vector : right) {
        *sum = add(*sum, left, vector);
        ++sum;
      }
    }
    return sums;
  }

  // Weights come from memory. While the row tiles work through one block of them, each prefetches
  // its share of the next, so that none of them waits.
  Values Upcoming(const Affine& row_tile, const Affine& column, int columns) {
    if (plan_.right != Right::kInPanels || !plan_.columns_outermost || plan_.row_tiles == 1)
      return {};
    const Affine next = block_ + 1;
    const Value moves_on =
        Compare(Comparison::kEq, loops_.Emit(next), loops_.Emit(cell_.depth_blocks));
    const Value zero = loops_.code().Index(0);
    const Index origin =
        grid_
            .DepthAt(cell_, loops_.Name(Select(moves_on, zero, loops_.Emit(next)), 0, block_.max()))
            .origin;
    const Affine shift = (cell_.column_tiles.end - cell_.column_tiles.begin) * plan_.tile_columns;
    const Affine first =
        loops_.Name(loops_.Emit(column) + Select(moves_on, loops_.Emit(shift), zero), 0,
                    2 * plan_.sizes.columns);
    const Affine turn = loops_.Max(row_tile - cell_.first_prefetcher, 0);
    const Value share = loops_.Emit(loops_.Over(
        turn * Product(plan_.BlockDepth()) * plan_.panel_step_bytes, cell_.prefetchers));
    const int64_t panel = kCacheLineBytes / ByteWidth(op_.type());
    Values upcoming;
    for (int64_t i = 0; i < columns; i += panel) {
      const Index index = FactorIndex(op_, plan_, 1, cell_.batch, 0, first + i, origin);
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

  // Each panel is a stream, which goes on in the same panel of the next tile.
  void PrefetchStreams(const Tile& tile, const Index& within, int64_t steps) {
    if (!plan_.streams) return;
    const int64_t width = kCacheLineBytes / ByteWidth(op_.type());
    const int64_t panel_bytes = plan_.sizes.depth * plan_.panel_step_bytes;
    const Affine ahead =
        Linearize(DepthOf(within), plan_.depth_dims) * plan_.panel_step_bytes + kStreamedBytesAhead;
    Code& code = loops_.code();
    const Value bytes = Select(
        Compare(Comparison::kLt, loops_.Emit(ahead), code.Index(panel_bytes)),
        code.Index(kStreamedBytesAhead),
        code.Index(kStreamedBytesAhead + (CeilDiv(plan_.tile_columns, width) - 1) * panel_bytes));
    const Value first =
        Advance(generator_.AddressOf(*op_.operand(1), Factor(1, 0, tile.column, within)),
                Scalar::kU8, bytes);
    for (int64_t panel = 0; panel * width < plan_.tile_columns; ++panel) {
      for (int64_t byte = 0; byte < steps * plan_.panel_step_bytes; byte += kCacheLineBytes)
        Prefetch(Advance(first, Scalar::kU8, code.Index(panel * panel_bytes + byte)));
    }
  }

  void EmitPrefetches(const Tile& tile, const Affine& step, int64_t steps) {
    const Affine& each = cell_.prefetched_bytes;
    for (const Value& panel : tile.upcoming) {
      const Affine first = loops_.Times(step, each);
      for (int64_t byte = 0; byte < steps * each.min(); byte += kCacheLineBytes) {
        Prefetch(loops_.Address({panel, ElementType::kU8}, first + byte));
      }
    }
  }

  void EmitEpilogue(const Affine& first_row, const Affine& end_row) {
    const int lanes =
        plan_.vector_lanes * (plan_.tile_columns % (2 * plan_.vector_lanes) == 0 ? 2 : 1);
    const int64_t steps_per_tile = plan_.tile_columns / lanes;
    const Affine end =
        loops_.Min(cell_.column_tiles.end * steps_per_tile, (cell_.columns + (lanes - 1)) / lanes);
    loops_.For(first_row, loops_.Min(end_row, grid_.rows()), [&](const Affine& row) {
      const Affine place = grid_.RowAt(row);
      loops_.ForSteps(cell_.column_tiles.begin * steps_per_tile, end, plan_.sizes.columns, lanes,
                      [&](const Affine& first, int count) {
                        const Affine column = first + loops_.context().Lane(count);
                        EmitResult(place, column,
                                   loops_.Load(sums_, row * block_columns_ + column));
                      });
    });
  }

  void EmitResult(const Affine& row, const Affine& column, Value sum) {
    generator_.Give(op_, sum);
    const Index index = IndexAfter(op_, ResultIndex(op_, cell_.batch, row, column), root_);
    loops_.Store(result_, Linearize(index, root_.dims()), generator_.EvaluateOne(root_, index));
  }

  Generator& generator_;
  Loops& loops_;
  const HloInstruction& op_;
  const HloInstruction& root_;
  const Buffer& result_;
  Tasks& tasks_;
  const std::optional<Part> part_;
  TileGrid grid_;
  const TilePlan& plan_;
  const bool has_depth_blocks_;
  const int64_t block_columns_;
  const bool finishes_in_registers_;
  std::optional<ScaledFactors> scaled_;
  std::optional<AmxTiles> amx_;
  Buffer sums_, panels_, left_sums_;
  Value packed_block_;

  // Where the code being emitted is.
  TileGrid::Cell cell_;
  Affine block_;
  TileGrid::Depth depth_;
};

}  // namespace

void EmitContraction(Generator& generator, const HloInstruction& fusion, const Limits& limits,
                     const Buffer& result, Tasks& tasks, const std::optional<Part>& part) {
  ContractionEmitter(generator, fusion, limits, result, tasks, part).Emit();
}

}  // namespace kiln::cpu
