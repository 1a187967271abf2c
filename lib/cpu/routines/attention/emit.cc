#include "cpu/routines/attention/emit.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "codegen/code/primitives.h"
#include "codegen/math/elements.h"
#include "codegen/math/functions.h"
#include "cpu/routines/attention/products.h"
#include "ir/dims.h"
#include "ir/steps.h"

namespace kiln::cpu {
namespace {

constexpr double kLowest = -std::numeric_limits<double>::infinity();

Value Plus(Value a, Value b) { return a + b; }

// Combines the halves of `x` until it has so many lanes.
Value Fold(Value x, int lanes, Value (*combine)(Value, Value)) {
  for (int half = x.lanes() / 2; half >= lanes; half /= 2)
    x = combine(LaneRange(x, 0, half), LaneRange(x, half, half));
  return x;
}

// What is subtracted from scores. While all of them are minus infinity, they weigh nothing.
Value Shift(Value largest) { return Select(Equal(largest, kLowest), Like(largest, 0), largest); }

// The array from `offset` on.
Buffer From(Loops& loops, const Buffer& buffer, const Affine& offset) {
  return {loops.Address(buffer, offset), buffer.type};
}

Affine SumsOffset(const Attention& attention, const Affine& chunk, const Affine& group,
                  const Affine& row) {
  return Linearize({chunk, group, row, 0}, attention.SumsShape().dims());
}

class Attender {
 public:
  Attender(Loops& loops, const Attention& attention, AttentionRows& rows, Tasks& tasks)
      : loops_(loops),
        attention_(attention),
        rows_(rows),
        tasks_(tasks),
        products_(loops, attention, rows, tasks),
        lanes_(rows.lanes()),
        lane_(loops.context().Lane(lanes_)),
        span_(std::min<int64_t>(lanes_ * kSoftmaxVectors,
                                std::bit_floor<uint64_t>(attention.key_count))),
        height_(products_.tile_rows()) {
    const int64_t all = Product(attention.rows);
    most_tiles_ = CeilDiv(CeilDiv(all, CeilDiv(all, kAttendingRows)), height_);
    const auto for_rows = [&](int64_t count, int64_t each) {
      return tasks.Scratch(ElementType::kF32, count * each);
    };
    queries_ = for_rows(most_tiles_ * height_, attention.depth);
    sums_ = for_rows(most_tiles_ * height_, attention.width);
    largest_ = for_rows(most_tiles_ * height_, 1);
    totals_ = for_rows(most_tiles_ * height_, lanes_);
    scores_ = for_rows(height_, products_.block_keys());
    factors_ = for_rows(std::bit_ceil<unsigned>(height_), 1);
    tile_ends_ = tasks.Scratch(ElementType::kS64, most_tiles_);
  }

  void Emit(const Buffer& result) {
    const Affine all_tiles = (rows_.rows() + (height_ - 1)) / height_;
    const Affine slabs = (all_tiles + (most_tiles_ - 1)) / most_tiles_;
    const Index counts = {rows_.groups(), slabs, rows_.chunks()};
    // Of each element of the keys and values: its products, and fetching it.
    const double each = kOpCycles * Product(attention_.rows) / lanes_ + kFetchCycles;
    const double cycles = each * Product(attention_.groups) * attention_.key_count *
                          (attention_.depth + attention_.width);
    const auto attend = [&](const Affine& piece) {
      const Index position = PositionOf(loops_, piece, counts);
      const Affine first_tile = PartStart(loops_, position[1], slabs, all_tiles);
      const Affine tiles = PartStart(loops_, position[1] + 1, slabs, all_tiles) - first_tile;
      tiles_ = tiles.is_constant() ? tiles : loops_.Name(loops_.Emit(tiles), 1, most_tiles_);
      first_row_ = first_tile * height_;
      group_ = rows_.Group(position[0]);
      Attend(position[2]);
      Finish(result, position[2], position[0]);
    };
    tasks_.Share(CountOf(loops_, counts), cycles, attend, rows_.portion());
  }

 private:
  // kBoth sums the weights and the weighted values together. Rounded shares need the sum first.
  enum class Sweep : uint8_t { kBoth, kWeights, kValues };

  Value Number(double value) const {
    return Splat(loops_.code().Float(Scalar::kF32, value), lanes_);
  }
  Value Get(const Buffer& vectors, const Affine& i) {
    return loops_.Load(vectors, i * lanes_ + lane_);
  }
  void Set(const Buffer& vectors, const Affine& i, Value value) {
    loops_.Store(vectors, i * lanes_ + lane_, value);
  }
  // The last row of all fills the last tile.
  Index Row(const Affine& row) {
    const Value number = Min(loops_.Emit(first_row_ + row), loops_.Emit(rows_.rows() - 1));
    return rows_.Row(group_, loops_.Name(number, 0, Product(attention_.rows) - 1));
  }
  Affine Keys(Value count) { return loops_.Name(count, 0, attention_.key_count); }

  // Returns the end of the keys that any row keeps.
  Affine StartRows() {
    const Values none = {loops_.code().Index(0)};
    const int64_t depth = attention_.depth / lanes_, width = attention_.width / lanes_;
    return Keys(loops_.For(0, tiles_, none, [&](const Affine& tile, const Values& of_all) {
      const Value end = loops_.For(0, height_, none, [&](const Affine& i, const Values& of_tile) {
        const Affine row = tile * height_ + i;
        const Index index = Row(row);
        for (int64_t j = 0; j < depth; ++j)
          Set(queries_, row * depth + j, rows_.Query(index, j * lanes_));
        for (int64_t j = 0; j < width; ++j) Set(sums_, row * width + j, Number(0));
        loops_.Store(largest_, row, Lane(Number(kLowest), 0));
        Set(totals_, row, Number(0));
        return Values{Max(of_tile[0], loops_.Emit(rows_.KeyEnd(index)))};
      })[0];
      loops_.Store(tile_ends_, tile, end);
      return Values{Max(of_all[0], end)};
    })[0]);
  }

  void Attend(const Affine& chunk) {
    const Affine spans = (rows_.keys() + (span_ - 1)) / span_;
    const Affine first = loops_.Opaque(PartStart(loops_, chunk, rows_.chunks(), spans));
    const Affine next = PartStart(loops_, chunk + 1, rows_.chunks(), spans);
    const Affine end = loops_.Min(StartRows(), next * span_);
    if (!attention_.rounds_shares()) return SweepKeys(first, end, Sweep::kBoth);
    SweepKeys(first, end, Sweep::kWeights);
    loops_.For(0, tiles_ * height_, [&](const Affine& row) {
      Set(totals_, row, Narrow(attention_.sum_type, Fold(Get(totals_, row), 1, Plus)));
    });
    SweepKeys(first, end, Sweep::kValues);
  }

  void SweepKeys(const Affine& first_span, const Affine& end, Sweep sweep) {
    const int64_t length = products_.block_keys();
    const Affine blocks = (loops_.Max(end - first_span * span_, 0) + (length - 1)) / length;
    loops_.For(0, blocks, [&](const Affine& number) {
      const Affine first = SpanStart(first_span + number * (length / span_), /*is_whole=*/false);
      products_.Prepare({group_, first, loops_.Clamp(end - first, length)});
      loops_.For(0, tiles_, [&](const Affine& tile) {
        const Affine own_end = loops_.Min(Keys(loops_.Load(tile_ends_, tile)), end);
        const KeyBlock block = {group_, first, loops_.Clamp(own_end - first, length)};
        loops_.If(block.count - 1, [&] { AttendTo(block, tile * height_, sweep); });
      });
    });
  }

  // The first key of a span that is known to hold one, or to be full of them.
  Affine SpanStart(const Affine& number, bool is_whole) {
    const int64_t last = (attention_.key_count - (is_whole ? span_ : 1)) / span_;
    return loops_.Name(loops_.Emit(number), 0, last) * span_;
  }
  Affine ScoresAt(const Affine& row, const Affine& span) {
    return row * products_.block_keys() + span * span_ + loops_.context().Lane(span_);
  }

  void AttendTo(const KeyBlock& block, const Affine& first_row, Sweep sweep) {
    products_.MultiplyKeys(block, From(loops_, queries_, first_row * attention_.depth), scores_);
    loops_.For(0, height_, [&](const Affine& i) {
      const Value before = loops_.Load(largest_, first_row + i);
      const Value largest = Fold(Score(block, i, Row(first_row + i), before), 1, Max);
      loops_.Store(largest_, first_row + i, largest);
      loops_.Store(factors_, i, before - Shift(largest));
    });
    const Affine of_tile = loops_.context().Lane(std::bit_ceil<unsigned>(height_));
    loops_.Store(factors_, of_tile, Exp(loops_.Load(factors_, of_tile)));
    loops_.For(0, height_, [&](const Affine& i) { Weigh(block, i, first_row + i, sweep); });
    if (sweep == Sweep::kWeights) return;
    products_.MultiplyValues(block, scores_, factors_,
                             From(loops_, sums_, first_row * attention_.width));
  }

  // Turns a row of the tile from products into scores, and takes those into `largest`.
  Value Score(const KeyBlock& block, const Affine& i, const Index& row, Value largest) {
    const Affine lane = loops_.context().Lane(span_), whole = block.count / span_;
    const Value none = Splat(Like(largest, kLowest), span_);
    const auto score = [&](const Affine& span, const Values& so_far, bool is_whole) {
      const Affine keys = SpanStart(block.first / span_ + span, is_whole) + lane;
      const Value products = loops_.Load(scores_, ScoresAt(i, span));
      const auto compute = [&] { return Values{rows_.Scores(row, keys, products)}; };
      Value scores = loops_.Where({Affine(attention_.key_count - 1) - keys}, compute, {none})[0];
      if (!is_whole) scores = Select(loops_.Emit(block.count % span_ - lane) > 0, scores, none);
      loops_.Store(scores_, ScoresAt(i, span), scores);
      // A NaN may hide other scores here, but it reaches the sum too.
      return Values{Max(Fold(scores, lanes_, Max), so_far[0])};
    };
    const Values of_whole = loops_.For(
        0, whole, {Splat(largest, lanes_)},
        [&](const Affine& span, const Values& so_far) { return score(span, so_far, true); });
    return loops_.Where(
        {block.count % span_ - 1}, [&] { return score(whole, of_whole, false); }, of_whole)[0];
  }

  // Turns it from scores into weights.
  void Weigh(const KeyBlock& block, const Affine& i, const Affine& row, Sweep sweep) {
    const Value shift = Shift(loops_.Load(largest_, row)), total = Get(totals_, row);
    const auto weigh = [&](const Affine& span, const Values& sum) {
      Value weights = Exp(loops_.Load(scores_, ScoresAt(i, span)) - shift);
      if (sweep == Sweep::kValues)
        weights = Narrow(attention_.share_type, weights / Lane(total, 0));
      loops_.Store(scores_, ScoresAt(i, span), weights);
      return Values{sum[0] + Fold(weights, lanes_, Plus)};
    };
    const Value sum = loops_.For(0, (block.count + (span_ - 1)) / span_, {Number(0)}, weigh)[0];
    if (sweep != Sweep::kValues)
      Set(totals_, row, MultiplyAdd(total, loops_.Load(factors_, i), sum));
  }

  void Finish(const Buffer& result, const Affine& chunk, const Affine& group) {
    const int64_t width = attention_.width / lanes_;
    loops_.For(0, loops_.Min(tiles_ * height_, rows_.rows() - first_row_), [&](const Affine& row) {
      const Value total = Fold(Get(totals_, row), 1, Plus);
      if (attention_.MostChunks() > 1) {
        const Buffer sums =
            From(loops_, result, SumsOffset(attention_, chunk, group, first_row_ + row));
        for (int64_t j = 0; j < width; ++j) Set(sums, j, Get(sums_, row * width + j));
        loops_.Store(sums, attention_.width, loops_.Load(largest_, row));
        loops_.Store(sums, attention_.width + 1, total);
        return;
      }
      const Index index = Row(row);
      const Value factor = attention_.rounds_shares() ? Number(1) : rows_.Normaliser(total);
      for (int64_t j = 0; j < width; ++j)
        rows_.Store(result, index, j * lanes_, Get(sums_, row * width + j) * factor);
    });
  }

  Loops& loops_;
  const Attention& attention_;
  AttentionRows& rows_;
  Tasks& tasks_;
  AttentionProducts products_;
  const int lanes_;
  const Affine lane_;
  // The keys that a step of the softmax takes, in several vectors to hide its latency.
  const int span_;
  // The rows of a tile, and the tiles of a *slab*, which go through the keys together.
  const int64_t height_;
  int64_t most_tiles_;
  // For each row of the slab. Its total is the sum of a vector.
  Buffer queries_, sums_, largest_, totals_;
  // For each row of the tile: its scores, and what its sums so far are multiplied by.
  Buffer scores_, factors_;
  Buffer tile_ends_;
  // Of the current slab.
  Index group_;
  Affine first_row_, tiles_;
};

// Brings the sums of a row's chunks to one scale, and divides.
void Merge(Loops& loops, const Attention& attention, AttentionRows& rows, const Buffer& sums,
           const Buffer& result, Tasks& tasks) {
  const int lanes = rows.lanes();
  const auto merge_row = [&](const Affine& group, const Affine& row) {
    const auto load = [&](const Affine& chunk, const Affine& column) {
      return loops.Load(sums, SumsOffset(attention, chunk, group, row) + column);
    };
    const Value zero = loops.code().Float(Scalar::kF32, 0);
    const Value shift = Shift(loops.For(
        0, rows.chunks(), {Like(zero, kLowest)}, [&](const Affine& chunk, const Values& largest) {
          return Values{Max(load(chunk, attention.width), largest[0])};
        })[0]);
    const auto add = [&](const Affine& chunk, Values merged) {
      const Value factor = Exp(load(chunk, attention.width) - shift);
      for (int64_t j = 0; Value& sum : merged) {
        const Affine column = loops.context().Lane(sum.lanes()) + lanes * j++;
        sum = MultiplyAdd(load(chunk, sum.lanes() > 1 ? column : attention.width + 1), factor, sum);
      }
      return merged;
    };
    const Values merged =
        loops.For(0, rows.chunks(),
                  Join(Values(attention.width / lanes, Splat(zero, lanes)), Values{zero}), add);
    const Value factor = rows.Normaliser(merged.back());
    const Index index = rows.Row(rows.Group(group), row);
    for (int64_t j = 0; j < attention.width / lanes; ++j)
      rows.Store(result, index, j * lanes, merged[j] * factor);
  };
  const double cycles = kOpCycles * attention.SumsShape().element_count() / lanes;
  tasks.Share(rows.groups(), cycles, [&](const Affine& group) {
    loops.For(0, rows.rows(), [&](const Affine& row) { merge_row(group, row); });
  });
}

}  // namespace

void EmitAttention(Loops& loops, const HloInstruction& op, const Limits& limits,
                   const std::vector<Buffer>& operands, const std::vector<Buffer>& results,
                   Tasks& tasks) {
  const AttentionStep step = ReadAttentionStep(op).value();
  loops.UnrollUpTo(1);
  AttentionRows rows(loops, step, limits, operands);
  if (StepName(op) == kMerge)
    return Merge(loops, step.attention, rows, operands[op.operand_count() - 1], results[0], tasks);
  Attender(loops, step.attention, rows, tasks).Emit(results[0]);
}

}  // namespace kiln::cpu
