// Transposes through shared memory.
#include <algorithm>
#include <cstdlib>

#include "gpu/emit/fill.h"
#include "gpu/rows.h"
#include "ir/dims.h"

namespace kiln::gpu {
namespace {

// One more element in each row of a tile puts a column in different banks.
constexpr int64_t kSide = kWarpLanes, kPitch = kSide + 1;

// Transposes whose operands lie along one dimension of the value, which is not its last.
struct Turned {
  int64_t dim = -1;
  std::vector<const HloInstruction*> ops;
};

Turned FindTurned(const Fill& fill) {
  Turned turned;
  if (fill.dims.size() < 2 || fill.dims.back() < kShortestTransposed) return turned;
  AffineContext context;
  const Index variables = context.Variables(fill.dims);
  const std::vector<Evaluation> reads = EvaluationsOf(fill.value, variables, context);
  for (const Evaluation& read : reads) {
    const HloInstruction& op = *read.op;
    if (!op.is(Opcode::kTranspose) || read.is_conditional ||
        LeadingVariables(read.index, variables) != std::ssize(variables) ||
        std::ranges::count(reads, &op, &Evaluation::op) > 1 ||
        std::ssize(turned.ops) == kMostTransposes)
      continue;
    const Index source = CasesAt(op, read.index, {}, nullptr)[0].reads[0].index;
    const Affine offset = Linearize(source, op.operand(0)->dims());
    if (std::abs(offset.FactorOf(variables.back())) <= kNearStride) continue;
    for (int64_t dim = 0; dim + 1 < std::ssize(variables); ++dim) {
      if (fill.dims[dim] < kShortestTransposed || offset.FactorOf(variables[dim]) != 1) continue;
      if (turned.dim < 0) turned.dim = dim;
      if (turned.dim == dim) turned.ops.push_back(&op);
    }
  }
  return turned;
}

}  // namespace

bool FillByTiles(Team& team, const Fill& fill) {
  const Turned turned = team.kind() == Team::Kind::kGrid ? FindTurned(fill) : Turned();
  if (turned.ops.empty()) return false;
  Loops& loops = team.loops();
  Dims grid = fill.dims;
  for (int64_t* size : {&grid[turned.dim], &grid.back()}) *size = CeilDiv(*size, kSide);
  std::map<const HloInstruction*, Buffer> tiles;
  for (const HloInstruction* op : turned.ops) tiles[op] = team.Shared(op->type(), kSide * kPitch);

  team.ForBlocks(Product(grid), [&](const Affine& block) {
    // Runs `body` for each element of the tile, with the lanes of a warp along a row or a column.
    const auto sweep = [&](bool along_rows, const auto& body) {
      team.ForThreadsOfBlock(kSide * kSide, [&](const Affine& i) {
        const Affine row = along_rows ? i / kSide : i % kSide;
        const Affine column = along_rows ? i % kSide : i / kSide;
        Index position = Delinearize(block, grid);
        position[turned.dim] = position[turned.dim] * kSide + row;
        position.back() = position.back() * kSide + column;
        loops.If(Affine(fill.dims[turned.dim] - 1) - position[turned.dim], [&] {
          loops.If(Affine(fill.dims.back() - 1) - position.back(),
                   [&] { body(fill.At(position), row * kPitch + column); });
        });
      });
    };
    loops.UnrollUpTo(kSide * kSide / kBlockThreads);
    loops.Forgetting([&] {
      sweep(/*along_rows=*/false, [&](const Index& index, const Affine& place) {
        for (const Evaluation& read : EvaluationsOf(fill.value, index, loops.context())) {
          if (tiles.contains(read.op))
            loops.Store(tiles[read.op], place, team.generator().EvaluateOne(*read.op, read.index));
        }
      });
    });
    team.Sync();
    sweep(/*along_rows=*/true, [&](const Index& index, const Affine& place) {
      for (const auto* op : turned.ops) team.generator().Know(*op, {loops.Load(tiles[op], place)});
      loops.Forgetting([&] { fill.Store(team, {index}); });
    });
  });
  return true;
}

}  // namespace kiln::gpu
