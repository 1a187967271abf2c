#include "cpu/tiles.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/index_map.h"
#include "cpu/machine.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/computation.h"
#include "passes/weights/known.h"

namespace kiln::cpu {
namespace {

// Whether neighbouring columns are neighbours in the right operand.
bool HasColumnsLast(const HloInstruction& contraction) {
  const Dims& dims = contraction.operand(1)->dims();
  const auto last = std::find_if(dims.rbegin(), dims.rend(), [](int64_t size) { return size > 1; });
  const Dims columns = ColumnDims(contraction);
  int64_t run = 1;
  for (int64_t dim = dims.rend() - last - 1; Contains(columns, dim); --dim) run *= dims[dim];
  return run >= kMinTiledColumns;
}

// Whether the lanes of a tile stay side by side in `op`.
bool KeepsLanesTogether(const HloInstruction& contraction, const HloInstruction& op) {
  const MatrixSizes sizes = MatrixSizesOf(contraction);
  const int lanes = static_cast<int>(std::min(sizes.columns, kCacheLineBytes / 2));
  AffineContext context;
  const Index at = context.Variables({sizes.batches, sizes.rows, sizes.columns / lanes});
  const Index index = ResultIndex(contraction, at[0], at[1], at[2] * lanes + context.Lane(lanes));
  return IsContiguous(Linearize(IndexAfter(contraction, index, op), op.dims()));
}

}  // namespace

bool FillsTiles(const HloInstruction& contraction) {
  const MatrixSizes sizes = MatrixSizesOf(contraction);
  // A window has no long run of terms for a loop's lanes, so even a nearly empty tile wins.
  const bool is_dense_window =
      contraction.is(Opcode::kConvolution) && sizes.batches == 1 && sizes.depth >= kDeepWindow;
  if (sizes.columns < (is_dense_window ? 2 : kMinTiledColumns) || sizes.depth < kMinTiledDepth)
    return false;
  return sizes.rows * sizes.columns >= CeilDiv(kMinTiledProducts, sizes.depth);
}

bool ShouldTile(const HloInstruction& contraction) {
  if (!FillsTiles(contraction)) return false;
  if (IsWeight(*contraction.operand(1))) return true;
  const MatrixSizes sizes = MatrixSizesOf(contraction);
  // A loop does as well with one short row, and leaves the matrix free to be turned.
  if (contraction.is(Opcode::kDot) && sizes.rows == 1 && sizes.columns <= kLongDimension)
    return false;
  const bool is_far =
      contraction.operand(1)->shape().byte_size() > kBytesInMemory && sizes.depth > kBlockDepth;
  return sizes.rows > (is_far ? kFewRowsInMemory : kFewRows) || HasColumnsLast(contraction);
}

bool IsKnown(const HloInstruction& weight) {
  return IsWeight(weight) && KnownValue::Of(const_cast<Op>(&weight));
}

Factor FactorOf(const HloInstruction& operand) {
  const HloInstruction* x = &operand;
  while (x->is(Opcode::kReshape) || x->is(Opcode::kTranspose)) x = x->operand(0);
  Factor factor = {x};
  const auto unwidened = [&] {
    while (x->is(Opcode::kConvert) && BitWidth(x->type()) > 8) x = x->operand(0);
    return x;
  };
  const auto take = [&] { return std::exchange(x, x->operand(0))->operand(1); };
  if (unwidened()->is(Opcode::kMultiplyAdd)) {
    factor.shift = x->operand(2);
    factor.scale = take();
  } else {
    if (unwidened()->is(Opcode::kAdd)) factor.shift = take();
    if (unwidened()->is(Opcode::kMultiply)) factor.scale = take();
  }
  if (unwidened()->is(Opcode::kSubtract)) factor.zero = take();
  factor.codes = unwidened();
  return factor;
}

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

const HloInstruction* RowsIn(const HloInstruction& contraction) {
  const auto* dot = contraction.attrs_if<DotAttrs>();
  const HloInstruction* x = contraction.operand(0);
  const int64_t rank = x->shape().rank();
  if (dot == nullptr || !dot->lhs_batch.empty() ||
      dot->lhs_contracting != Sequence(rank - std::ssize(dot->lhs_contracting), rank))
    return nullptr;
  while (x->uses().size() == 1 && (x->is(Opcode::kReshape) || x->is(Opcode::kConvert)))
    x = x->operand(0);
  return x->uses().size() == 1 && x->is(Opcode::kParameter) ? x : nullptr;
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

}  // namespace kiln::cpu
