#include "cpu/emit/amx_tiles.h"

#include <algorithm>

#include "analysis/index_map.h"
#include "codegen/code/amx.h"
#include "codegen/code/dot_products.h"
#include "codegen/math/elements.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

// Of a sum, and of a group of factors.
constexpr int kLaneBytes = 4;
// A matrix of sums is a square, as wide as a panel.
constexpr int kSide = amx::kMostRows, kRowBytes = amx::kMostRowBytes;
static_assert(kSide * kLaneBytes == kRowBytes && kRowBytes == kCacheLineBytes);
// The first of the registers for each use.
constexpr int kSums = 0, kLeft = 4, kRight = 6;

Index Stepped(Index within, const Affine& steps) {
  within.back() = within.back() + steps;
  return within;
}

}  // namespace

AmxTiles::AmxTiles(Generator& generator, const HloInstruction& contraction, const TilePlan& plan,
                   Tasks& tasks)
    : generator_(generator),
      loops_(generator.loops()),
      op_(contraction),
      plan_(plan),
      steps_(plan.amx_steps),
      chunk_bytes_(steps_ * kLaneBytes),
      codes_({op_.operand(0), op_.operand(1)}) {
  const int64_t depth = Product(plan.BlockDepth());
  left_ = tasks.Scratch(ElementType::kU8, plan.tile_rows * depth * kLaneBytes);
  right_ = tasks.Scratch(ElementType::kU8, int64_t{plan.tile_columns} * chunk_bytes_);
  if (plan.scaled_steps == 0) return;
  for (const HloInstruction*& codes : codes_) codes = FactorOf(*codes).codes;
  products_ = tasks.Scratch(ElementType::kS32, int64_t{plan.tile_rows} * plan.tile_columns);
  if (scaled_.emplace(generator, op_).needs_left_sums())
    left_sums_ = tasks.Scratch(op_.type(), plan.tile_rows * depth / plan.scaled_steps);
}

void AmxTiles::Configured(const std::function<void()>& body) {
  std::vector<amx::Size> sizes(kLeft, {kSide, kRowBytes});
  sizes.resize(kRight, {kSide, chunk_bytes_});
  sizes.resize(kRight + 2, {steps_, kRowBytes});
  amx::Configure(loops_.code(), sizes);
  body();
  amx::Release(loops_.code());
}

Value AmxTiles::Codes(int side, const Index& index) {
  return scaled_ ? scaled_->Codes(side, index) : generator_.Bits(*codes_[side], index);
}

std::optional<AmxTiles::Place> AmxTiles::Locate(int side, const Index& index) {
  const HloInstruction* x = codes_[side];
  while (x != &SourceOf(*x) && MovesData(x->opcode())) x = x->operand(0);
  const Index at = IndexIn(generator_, *x, *op_.operand(side), index);
  if (!x->is(Opcode::kParameter) || generator_.BufferOf(*x).room) return std::nullopt;
  return Place{generator_.BufferOf(*x), Linearize(at, x->dims())};
}

void AmxTiles::ForRuns(const std::function<void(const Index&)>& body, const Index& outer) {
  const Dims dims = plan_.BlockDepth();
  if (outer.size() + 1 == dims.size()) return body(outer);
  loops_.For(outer.empty() ? strip_.skipped : 0, dims[outer.size()],
             [&](const Affine& i) { ForRuns(body, Join(outer, Index{i})); });
}

void AmxTiles::ForChunks(const Index& run, const std::function<void(const Index&)>& body) {
  loops_.For(run.empty() ? strip_.skipped / steps_ : 0, plan_.BlockDepth().back() / steps_,
             [&](const Affine& chunk) { body(Join(run, Index{chunk * steps_})); });
}

void AmxTiles::ForHalves(const std::function<void(int)>& body) {
  body(0);
  if (plan_.tile_rows > kSide)
    loops_.If(strip_.end_row - strip_.first_row - (kSide + 1), [&] { body(1); });
}

void AmxTiles::ForSums(int columns, const std::function<void(int, int, int)>& body) {
  ForHalves([&](int half) {
    for (int panel = 0; panel * kSide < columns; ++panel)
      body(kSums + 2 * half + panel, half * kSide, panel * kSide);
  });
}

// Each chunk has all the rows together.
Value AmxTiles::LeftAddress(const Index& first, const Affine& row_in_tile) {
  return loops_.Address(left_, Linearize(first, plan_.BlockDepth()) * kLaneBytes * plan_.tile_rows +
                                   row_in_tile * chunk_bytes_);
}

Affine AmxTiles::LeftSumOffset(const Index& run, const Affine& row) const {
  const Affine number = Linearize(Join(run, Index{0}), plan_.BlockDepth()) / plan_.scaled_steps;
  return number * plan_.tile_rows + row - strip_.first_row;
}

void AmxTiles::CopyRow(const Affine& row, const Index& run) {
  const auto index = [&](const Index& first, int steps) {
    const Affine lane = loops_.context().Lane(steps * plan_.group);
    return strip_.factor(0, row, 0, Stepped(first, lane / plan_.group), lane % plan_.group);
  };
  ForChunks(run, [&](const Index& first) {
    const std::optional<Place> place = Locate(0, index(first, steps_));
    const int together = place && IsContiguous(place->offset) ? steps_ : 1;
    const Value copy = LeftAddress(first, row - strip_.first_row);
    loops_.For(0, steps_ / together, [&](const Affine& step) {
      Store(Advance(copy, Scalar::kU32, loops_.Emit(step)),
            Codes(0, index(Stepped(first, step), together)));
    });
  });
  if (!left_sums_.pointer) return;
  const Value codes = Codes(0, index(Join(run, Index{0}), static_cast<int>(plan_.scaled_steps)));
  loops_.Store(left_sums_, LeftSumOffset(run, row), Cast(SumOfLanes(codes), Scalar::kF32));
}

void AmxTiles::Start(const Strip& strip) {
  strip_ = strip;
  loops_.For(strip.first_row, strip.end_row,
             [&](const Affine& row) { ForRuns([&](const Index& run) { CopyRow(row, run); }); });
}

// Of a chunk of one panel, which is copied if it must be.
Value AmxTiles::RightAddress(const Index& first, const Affine& column, int columns, int panel) {
  const auto index = [&](const Affine& step, int from, const Affine& lane) {
    return strip_.factor(1, strip_.first_row, column + from + lane / plan_.group,
                         Stepped(first, step), lane % plan_.group);
  };
  if (columns == kSide) {
    const Affine step = loops_.context().Variable(0, steps_ - 1);
    const Affine lane = loops_.context().Lane(kSide * plan_.group);
    const std::optional<Place> start = Locate(1, index(0, 0, 0));
    if (start && Locate(1, index(step, 0, lane))->offset ==
                     start->offset + step * kSide * plan_.group + lane) {
      return loops_.Address(start->buffer, start->offset);
    }
  }
  const int copy = panel * steps_ * kRowBytes;
  for (int step = 0; step < steps_; ++step) {
    for (int from = 0; from < columns; from += plan_.vector_lanes) {
      const int count = std::min(plan_.vector_lanes, columns - from);
      Store(loops_.Address(right_, copy + step * kRowBytes + from * kLaneBytes),
            Codes(1, index(step, from, loops_.context().Lane(count * plan_.group))));
    }
  }
  return loops_.Address(right_, copy);
}

void AmxTiles::Multiply(const Index& run, const Affine& column, int columns) {
  const int panels = static_cast<int>(CeilDiv(columns, kSide));
  ForChunks(run, [&](const Index& first) {
    for (int panel = 0; panel < panels; ++panel) {
      const int from = panel * kSide;
      amx::Load(kRight + panel,
                RightAddress(first, column + from, std::min(kSide, columns - from), panel),
                kRowBytes);
    }
    ForHalves([&](int half) {
      amx::Load(kLeft + half, LeftAddress(first, int64_t{half} * kSide), chunk_bytes_);
      for (int panel = 0; panel < panels; ++panel) {
        amx::AddProducts(loops_.code(), kSums + 2 * half + panel, kLeft + half,
                         MemoryScalar(codes_[0]->type()), kRight + panel,
                         MemoryScalar(codes_[1]->type()));
      }
    });
  });
}

void AmxTiles::AddScaled(const Index& run, const Affine& column, int columns) {
  const Index first = Join(run, Index{0});
  const auto for_vectors = [&](const Affine& row, const auto& body) {
    for (int from = 0; from < columns; from += plan_.vector_lanes) {
      const Affine vector =
          loops_.context().Lane(std::min(plan_.vector_lanes, columns - from)) + from;
      const Affine offset = row * strip_.sums_stride + column + vector;
      const Affine at = (row - strip_.first_row) * plan_.tile_columns + vector;
      const Value left_sum =
          left_sums_.pointer ? loops_.Load(left_sums_, LeftSumOffset(run, row)) : Value();
      body(offset, scaled_->Add(loops_.Load(strip_.sums, offset), loops_.Load(products_, at),
                                strip_.factor(0, row, 0, first, 0),
                                strip_.factor(1, row, column + vector, first, 0), left_sum));
    }
  };
  // Finds the columns' scales outside the loop; the rest of this is dead.
  for_vectors(strip_.first_row, [](const Affine&, Value) {});
  loops_.For(strip_.first_row, strip_.end_row, [&](const Affine& row) {
    for_vectors(row, [&](const Affine& offset, Value x) { loops_.Store(strip_.sums, offset, x); });
  });
}

void AmxTiles::EmitTile(const Affine& column, int columns) {
  const auto clear = [&](int matrix, int, int) { amx::Clear(loops_.code(), matrix); };
  const auto each_sum = [&](const auto& move) {
    ForSums(columns, [&](int matrix, int row, int from) {
      const Affine offset = (strip_.first_row + row) * strip_.sums_stride + column + from;
      move(matrix, loops_.Address(strip_.sums, offset), strip_.sums_stride * kLaneBytes);
    });
  };
  loops_.If(strip_.block * -1, [&] { ForSums(columns, clear); });
  if (!scaled_) {
    loops_.If(strip_.block - 1, [&] { each_sum(amx::Load); });
    ForRuns([&](const Index& run) { Multiply(run, column, columns); });
    return each_sum(amx::Store);
  }
  // The integers take the registers, so the scaled sums stay in memory.
  loops_.If(strip_.block * -1, [&] { each_sum(amx::Store); });
  ForRuns([&](const Index& run) {
    ForSums(columns, clear);
    Multiply(run, column, columns);
    ForSums(columns, [&](int matrix, int row, int from) {
      amx::Store(matrix, loops_.Address(products_, row * plan_.tile_columns + from),
                 int64_t{plan_.tile_columns} * kLaneBytes);
    });
    AddScaled(run, column, columns);
  });
}

}  // namespace kiln::cpu
