// A product with one row of an array is that row of the product with the whole array, whatever the
// row's index and however it is clamped. The number of trips only says whether that is worth it.
#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "analysis/contraction.h"
#include "analysis/thresholds.h"
#include "ir/status.h"
#include "kiln/formula.h"
#include "passes/control/hoist.h"
#include "passes/control/rebuild.h"
#include "passes/control/trips.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace kiln {
namespace {

using namespace formula;
using enum Opcode;

// A dynamic slice that takes one place along `dim` and all of the other dimensions.
struct Row {
  Op slice;
  int64_t dim;
  Op whole() const { return slice->operand(0); }
  int64_t count() const { return whole()->dims()[dim]; }
};

Dims& Contracting(DotAttrs& attrs, int side) {
  return side == 0 ? attrs.lhs_contracting : attrs.rhs_contracting;
}

class Batcher {
 public:
  explicit Batcher(HloInstruction& loop)
      : loop_(loop), b_(*loop.callee()), trips_(TripCount(loop)) {}

  bool Run() {
    const bool had_dead_ops = loop_.callee()->RemoveDeadInstructions();
    for (Op op : loop_.callee()->PostOrder()) {
      if (!op->is(kDot) || !op->attrs<DotAttrs>().lhs_batch.empty()) continue;
      if (Op batched = Batch(*op, IsFixed(op->operand(1)) ? 0 : 1)) op->ReplaceAllUsesWith(batched);
    }
    KILN_CHECK(b_.status().ok());
    if (products_.empty()) return had_dead_ops;
    loop_.callee()->RemoveDeadInstructions();
    HoistOutOf(loop_, products_);
    return true;
  }

 private:
  // Whether it is a view of what is the same on every trip.
  bool IsFixed(Op x) const {
    while (x->is(kReshape) || x->is(kTranspose) || x->is(kSlice)) x = x->operand(0);
    const std::optional<int64_t> element = ParameterElement(*x);
    return x->is(kConstant) || (element && IsInvariant(loop_, *element));
  }

  // The row of a fixed array that `x` is, if the loop has trips enough for most of its rows.
  std::optional<Row> RowOf(Op x) const {
    if (x->is(kReshape)) x = x->operand(0);
    if (!x->is(kDynamicSlice) || !IsFixed(x->operand(0))) return std::nullopt;
    const Dims& whole = x->operand(0)->dims();
    const Row row = {x, std::ranges::mismatch(whole, x->dims()).in1 - whole.begin()};
    if (row.dim == std::ssize(whole) || x->dims()[row.dim] != 1 ||
        row.count() * Product(x->dims()) != Product(whole) || row.count() < kFewestBatchedTrips ||
        static_cast<double>(row.count()) > kRowsPerTrip * static_cast<double>(trips_))
      return std::nullopt;
    return row;
  }

  // `side` is the operand that changes from trip to trip.
  Op Batch(HloInstruction& dot, int side) {
    const Value changing = {&b_, dot.operand(side)}, weights = {&b_, dot.operand(1 - side)};
    const MatrixSizes sizes = MatrixSizesOf(dot);
    if (!IsFixed(weights.op) || (side == 0 ? sizes.rows : sizes.columns) > kMostRowsOfTrip)
      return nullptr;
    DotAttrs attrs = dot.attrs<DotAttrs>();
    const Dims &own = Contracting(attrs, side), &others = Contracting(attrs, 1 - side);
    // The input and the state may be joined for one product. Its parts must not be rounded to a
    // narrow type.
    if (!changing.op->is(kConcatenate) || own != Dims{changing.op->attrs<IndexAttrs>().index} ||
        AtLeastF32(dot.type()) != dot.type())
      return RowOfProduct(dot, side, changing, weights).op;

    Values parts;
    int64_t end = 0;
    const size_t before = products_.size();
    for (Op part : changing.op->operands()) {
      const int64_t begin = std::exchange(end, end + part->dims()[own[0]]);
      const Value x = changing.With(part), slice = Slice(weights, others[0], begin, end);
      const Value batched = RowOfProduct(dot, side, x, slice);
      parts.push_back(batched.op ? batched : Multiply(dot, side, x, slice, attrs));
    }
    if (products_.size() == before) return nullptr;
    return std::accumulate(parts.begin() + 1, parts.end(), parts[0]).op;
  }

  Value Multiply(const HloInstruction& dot, int side, Value x, Value weights, DotAttrs attrs) {
    if (side == 1) std::swap(x, weights);
    return x.With(b_.Dot(x.op, weights.op, std::move(attrs), dot.type()));
  }

  // What `dot` gives for these operands, or a null op.
  Value RowOfProduct(const HloInstruction& dot, int side, Value x, Value weights) {
    const std::optional<Row> row = RowOf(x.op);
    if (!row || weights.shape().element_count() < kFewestBatchedWeights ||
        row->count() * dot.shape().byte_size() > bytes_left_)
      return {};
    bytes_left_ -= row->count() * dot.shape().byte_size();
    const auto first = [](int64_t dim, int64_t rank) {
      return Join(Dims{dim}, Complement(rank, {dim}));
    };
    Value rows = x.With(row->whole());
    rows =
        Reshape(Transpose(rows, first(row->dim, rows.rank())), Join(Dims{row->count()}, x.dims()));
    DotAttrs attrs = dot.attrs<DotAttrs>();
    for (int64_t& dim : Contracting(attrs, side)) ++dim;
    const int64_t at = side == 0 ? 0 : weights.rank() - std::ssize(attrs.lhs_contracting);
    const Value product = Multiply(dot, side, rows, weights, attrs);
    const Value all = Transpose(product, first(at, product.rank()));
    products_.push_back(all.op);
    return Reshape(DynamicSlice(all, 0, x.With(row->slice->operand(1 + row->dim)), 1), dot.dims());
  }

  HloInstruction& loop_;
  Builder b_;
  const int64_t trips_;
  int64_t bytes_left_ = kMostBatchedBytes;
  Ops products_;
};

}  // namespace

absl::StatusOr<bool> BatchTrips(HloModule& module, const PassOptions& options) {
  if (options.limits_memory) return false;
  return EditLoopBodies(module, [](HloInstruction& loop) { return Batcher(loop).Run(); });
}

}  // namespace kiln
