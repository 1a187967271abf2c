#include "passes/fusion/epilogue.h"

#include <algorithm>
#include <map>

#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/computation.h"

namespace kiln {
namespace {

// For the sake of compile time: an epilogue is emitted for each vector of a tile.
constexpr size_t kMaxEpilogueOps = 96;
// Columns that are stored at once: the lanes of a warp, or those of a CPU's widest tile.
constexpr int64_t kColumnsTogether = 32;

// Whether the lanes of a tile stay side by side in `op`.
bool KeepsLanesTogether(const HloInstruction& contraction, const HloInstruction& op) {
  const MatrixSizes sizes = MatrixSizesOf(contraction);
  const int lanes = static_cast<int>(std::min(sizes.columns, kColumnsTogether));
  AffineContext context;
  const Index at = context.Variables({sizes.batches, sizes.rows, sizes.columns / lanes});
  const Index index = ResultIndex(contraction, at[0], at[1], at[2] * lanes + context.Lane(lanes));
  return IsContiguous(Linearize(IndexAfter(contraction, index, op), op.dims()));
}

}  // namespace

Index IndexAfter(const HloInstruction& contraction, Index index, const HloInstruction& value) {
  for (const HloInstruction* op = &contraction; op != &value;) {
    const HloInstruction& user = *op->uses()[0].user;
    if (user.is(Opcode::kReshape)) index = Reshape(index, op->dims(), user.dims());
    if (user.is(Opcode::kTranspose)) index = Pick(index, user.attrs<DimsAttrs>().dims);
    op = &user;
  }
  return index;
}

const HloInstruction& TiledContractionIn(const HloInstruction& fusion) {
  for (const HloInstruction* op : fusion.callee()->PostOrder()) {
    if (TilingOf(*op).tiled) return *op;
  }
  KILN_UNREACHABLE();
}

std::vector<HloInstruction*> FindEpilogue(
    HloInstruction& contraction, const std::function<int64_t(const HloInstruction&)>& position) {
  std::vector<HloInstruction*> ops;
  size_t closed = 1;
  // The users of `ops` that are not among them yet.
  std::map<int64_t, HloInstruction*> waiting = {{0, &contraction}};
  while (!waiting.empty() && ops.size() < kMaxEpilogueOps) {
    const auto [place, op] = *waiting.begin();
    waiting.erase(waiting.begin());
    const bool is_only_path = waiting.empty();
    const bool is_view = op->is(Opcode::kReshape) || op->is(Opcode::kTranspose);
    if (place < 0 || (is_view && !is_only_path)) break;
    if (op->is(Opcode::kTranspose) && !KeepsLanesTogether(contraction, *op)) break;
    if (op != &contraction && !is_view && !IsElementwise(op->opcode())) break;

    ops.push_back(op);
    // A reshape at the end is free without fusing.
    if (is_only_path && !op->is(Opcode::kReshape)) closed = ops.size();
    if (op->IsRoot() || op->uses().size() > kMaxEpilogueOps) break;
    for (const auto& use : op->uses()) waiting[position(*use.user)] = use.user;
  }
  ops.resize(closed);
  return ops;
}

}  // namespace kiln
