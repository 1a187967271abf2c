#include "cpu/tiles.h"

#include <algorithm>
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

}  // namespace kiln::cpu
