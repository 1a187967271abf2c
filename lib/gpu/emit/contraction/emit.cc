#include "gpu/emit/contraction/emit.h"

#include <algorithm>
#include <optional>

#include "analysis/reads.h"
#include "gpu/emit/contraction/tile.h"
#include "ir/dims.h"
#include "passes/fusion/epilogue.h"

namespace kiln::gpu {
namespace {

Dims TilesOf(const MatrixSizes& sizes, const Sizes& tile) {
  return {sizes.batches, CeilDiv(sizes.rows, tile[0]), CeilDiv(sizes.columns, tile[1])};
}

// The largest that leaves no processor idle.
Sizes TileFor(const HloInstruction& op) {
  const MatrixSizes sizes = MatrixSizesOf(op);
  const int64_t longest = kLongestSide * 4 / ByteWidth(op.type());
  Sizes tile = {FittingLength(sizes.rows, kShortestSide, longest),
                FittingLength(sizes.columns, kShortestSide, longest)};
  while (Product(TilesOf(sizes, tile)) < kProcessors && std::ranges::max(tile) > kSmallestBusySide)
    *std::ranges::max_element(tile) /= 2;
  return tile;
}

// An operand that is itself a short reduction, as a depthwise convolution is, needs the registers
// of several runs.
int64_t RunsInOne(const HloInstruction& operand) {
  AffineContext context;
  int64_t terms = 1;
  for (const Evaluation& read : EvaluationsOf(operand, context.Variables(operand.dims()), context))
    terms = std::max(terms, Product(InnerDims(*read.op)));
  return CeilDiv(terms, kTermsOfRun);
}

class Contraction {
 public:
  Contraction(Team& team, const HloInstruction& op, const Sizes& tile, const Index& block)
      : team_(team),
        loops_(team.loops()),
        op_(op),
        sizes_(MatrixSizesOf(op)),
        factors_(FactorsOf(op)),
        tile_sizes_(tile),
        batch_(loops_.Opaque(block[0])),
        corner_{loops_.Opaque(block[1]) * tile[0], loops_.Opaque(block[2]) * tile[1]},
        operands_{Operand(0), Operand(1)} {}

  void Emit() {
    std::optional<Tile> tile;
    Values sums;
    team_.Borrowing([&] {
      const int64_t depth = PanelDepth();
      const std::array panels = {PanelOf(0, depth), PanelOf(1, depth)};
      sums = Sum(tile.emplace(team_, factors_, panels[0], panels[1]), panels);
    });
    team_.Sync();
    const HloInstruction& root = *op_.parent().root();
    const auto index = [&](const Position& at) {
      return IndexAfter(op_, ResultIndex(op_, batch_, at[0], at[1]), root);
    };
    tile->Store(sums, {root, {sizes_.rows, sizes_.columns}, index, &op_}, corner_);
  }

 private:
  // A convolution is a product too, through its index map.
  Matrix Operand(int i) const {
    const auto index = [this, i](const Position& at) {
      const Index result = ResultIndex(op_, batch_, i == 0 ? at[kSide] : 0, i == 1 ? at[kSide] : 0);
      const Index inner = Delinearize(at[kDepth], InnerDims(op_));
      return CasesAt(op_, result, inner, nullptr)[0].reads[i].index;
    };
    return {*op_.operand(i), {i == 0 ? sizes_.rows : sizes_.columns, sizes_.depth}, index};
  }

  // The deepest whose runs a thread has the registers to fetch ahead.
  int64_t PanelDepth() const {
    double runs = 0;  // Of a thread, for each term.
    for (int i : {0, 1}) {
      const int axis = operands_[i].LoadedAxis(loops_.context());
      const int run = operands_[i].RunAlong(axis, op_.operand(i)->type(), loops_.context());
      runs +=
          static_cast<double>(tile_sizes_[i] * RunsInOne(operands_[i].op)) / run / team_.threads();
    }
    const int64_t bytes = ByteWidth(factors_.left), least = kFragmentBytes / bytes;
    int64_t most = kDeepestPanelBytes / bytes;
    while (most > least && runs * static_cast<double>(most) > kMostFetchedRuns) most /= 2;
    return FittingLength(sizes_.depth, least, most);
  }

  Panel PanelOf(int i, int64_t depth) const {
    return {team_,
            op_.operand(i)->type(),
            {tile_sizes_[i], depth},
            operands_[i].LoadedAxis(loops_.context()),
            sizes_.depth > depth ? 2 : 1};
  }

  // Steps take turns in two copies of the panels, so that each needs one barrier.
  Values Sum(const Tile& tile, const std::array<Panel, 2>& panels) {
    Loader left(team_, operands_[0], panels[0], factors_.left, factors_.is_tf32);
    Loader right(team_, operands_[1], panels[1], factors_.right, factors_.is_tf32);
    left.Aim(corner_[0]);
    right.Aim(corner_[1]);
    const int64_t depth = panels[0].sizes()[kDepth], steps = CeilDiv(sizes_.depth, depth);
    const auto step = [&](const Affine& i, const Carried& before) -> Carried {
      const Affine copy = loops_.Opaque(i % 2);
      left.Put(before[1], copy);
      right.Put(before[2], copy);
      // Before the barrier, so that ptxas cannot put the loads off.
      const Affine next = loops_.Min(i + 1, steps - 1) * depth;
      const Values rows = left.Fetch(next), columns = right.Fetch(next);
      team_.Sync();
      return {tile.Multiply(panels[0].Copy(copy), panels[1].Copy(copy), depth, before[0]), rows,
              columns};
    };
    return ForSteps(loops_, steps, {tile.Zeros(), left.Fetch(0), right.Fetch(0)}, step)[0];
  }

  Team& team_;
  Loops& loops_;
  const HloInstruction& op_;
  const MatrixSizes sizes_;
  const Factors factors_;
  const Sizes tile_sizes_;
  const Affine batch_;
  const Position corner_;
  const std::array<Matrix, 2> operands_;
};

}  // namespace

void EmitContraction(Launches& launches, const HloInstruction& fusion) {
  const HloInstruction& op = TiledContractionIn(fusion);
  const Sizes tile = TileFor(op);
  const Dims tiles = TilesOf(MatrixSizesOf(op), tile);
  launches.Launch(ThreadsFor(tile), [&](Team& team) {
    nvptx::PreferRegisters(team.code());
    team.ForBlocks(Product(tiles), [&](const Affine& block) {
      Contraction(team, op, tile, Delinearize(block, tiles)).Emit();
    });
  });
}

}  // namespace kiln::gpu
