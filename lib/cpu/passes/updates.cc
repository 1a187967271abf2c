#include <algorithm>
#include <bit>

#include "cpu/passes/lower.h"
#include "cpu/thresholds.h"
#include "kiln/formula.h"
#include "kiln/rewrite.h"
#include "passes/counts.h"
#include "passes/fusion/hazards.h"
#include "passes/match.h"

namespace kiln::cpu {
namespace {

Op ConcatenateWithEdges(Rewriter& b, HloInstruction& op) {
  Op array = op.operand(0), result = op.operand(1);
  if (2 * result->shape().element_count() < array->shape().element_count()) return nullptr;
  const int64_t rank = array->shape().rank();
  SliceAttrs covered = {{}, {}, Dims(rank, 1)};
  for (int64_t d = 0; d < rank; ++d) {
    const std::optional<double> start = SplatValue(op.operand(2 + d));
    if (!start) return nullptr;
    const double last = array->dims()[d] - result->dims()[d];
    covered.starts.push_back(static_cast<int64_t>(std::clamp(*start, 0.0, last)));
    covered.limits.push_back(covered.starts[d] + result->dims()[d]);
  }
  if (!ReadsDestination(*result, op)) return nullptr;

  for (int64_t d = rank - 1; d >= 0; --d) {
    SliceAttrs before = covered, after = covered;
    before.limits[d] = covered.starts[d];
    after.starts[d] = covered.limits[d];
    before.starts[d] = covered.starts[d] = 0;
    after.limits[d] = covered.limits[d] = array->dims()[d];
    Ops parts = {result};
    if (before.limits[d] > 0) parts.insert(parts.begin(), b.Slice(array, before));
    if (after.starts[d] < after.limits[d]) parts.push_back(b.Slice(array, after));
    if (parts.size() > 1) result = b.Concatenate(parts, d);
  }
  return result;
}

// Whether the indices are [windows..., vector], and the updates have their windows in that order.
bool HasIndicesFirst(const HloInstruction& scatter) {
  const auto& attrs = scatter.attrs<ScatterAttrs>();
  return scatter.operand_count() == 3 && attrs.operand_batching_dims.empty() &&
         attrs.index_vector_dim >= std::max<int64_t>(scatter.operand(1)->shape().rank() - 1, 1);
}

// Gives `attrs` a first dimension of batches in the indices and the updates.
void AddBatch(ScatterAttrs& attrs) {
  ++attrs.index_vector_dim;
  attrs.operand_batching_dims = attrs.indices_batching_dims = {0};
}

// In x[:, i] += u, each window touches a little of every row. As batches, the rows are updated one
// after another, and by several threads.
Op ScatterRowByRow(Rewriter& b, HloInstruction& scatter) {
  ScatterAttrs attrs = scatter.attrs<ScatterAttrs>();
  if (!HasIndicesFirst(scatter) || Contains(attrs.scatter_dims_to_operand_dims, 0) ||
      Contains(attrs.inserted_window_dims, 0) || attrs.update_window_dims.empty()) {
    return nullptr;
  }
  const formula::Value indices = {&b, scatter.operand(1)}, updates = {&b, scatter.operand(2)};
  const int64_t rows = scatter.dims()[0], row_dim = attrs.update_window_dims[0];
  const int64_t within_row = Product(Pick(updates.dims(), attrs.update_window_dims)) / rows;
  if (updates.dims()[row_dim] != rows || rows == 1 || within_row >= kShortestRun) return nullptr;
  attrs.update_window_dims.erase(attrs.update_window_dims.begin());
  AddBatch(attrs);
  const Dims order = Join(Dims{row_dim}, Complement(updates.rank(), {row_dim}));
  return b.Scatter(
      {scatter.operand(0)},
      Broadcast(indices, Join(Dims{rows}, indices.dims()), Sequence(1, indices.rank() + 1)).op,
      {Transpose(updates, order).op}, attrs, scatter.callee());
}

// Where the order of the updates cannot matter, as in a histogram, threads fill a copy each.
Op ScatterIntoCopies(Rewriter& b, HloInstruction& scatter) {
  using namespace formula;
  ScatterAttrs attrs = scatter.attrs<ScatterAttrs>();
  if (!HasIndicesFirst(scatter) || Contains(attrs.update_window_dims, 0)) return nullptr;
  const std::optional<Opcode> combiner = CombinerOpcode(*scatter.callee());
  const std::optional<Literal> identity = IdentityOf(*scatter.callee());
  if (!identity ||
      (IsFloat(scatter.type()) && combiner != Opcode::kMaximum && combiner != Opcode::kMinimum))
    return nullptr;
  const Value indices = {&b, scatter.operand(1)}, updates = {&b, scatter.operand(2)};
  const int64_t each =
      std::max(kFewestUpdatesOfCopy, kUpdatesPerElement * scatter.shape().element_count());
  const int64_t count = updates.dims()[0];
  const auto copies = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::min({updates.shape().element_count() / each, kMostScatterCopies, count})));
  if (copies < 2) return nullptr;

  const int64_t taken = count / copies * copies;
  const auto dealt = [&](Value x) {
    Dims dims = x.dims();
    dims[0] /= copies;
    return Reshape(Slice(x, 0, 0, taken), Join(Dims{copies}, dims)).op;
  };
  AddBatch(attrs);
  for (Dims* dims : {&attrs.update_window_dims, &attrs.inserted_window_dims,
                     &attrs.scatter_dims_to_operand_dims}) {
    for (int64_t& dim : *dims) ++dim;
  }
  Op start = b.Constant(*identity);
  Op parts = b.Scatter({b.Repeat(start, Join(Dims{copies}, scatter.dims()))}, dealt(indices),
                       {dealt(updates)}, attrs, scatter.callee());
  Op whole =
      b.Make(*combiner, {scatter.operand(0), b.Reduce({parts}, {start}, {0}, scatter.callee())});
  if (taken == count) return whole;
  return b.Scatter({whole}, Slice(indices, 0, taken, count).op,
                   {Slice(updates, 0, taken, count).op}, scatter.attrs<ScatterAttrs>(),
                   scatter.callee());
}

}  // namespace

absl::StatusOr<bool> LowerLargeUpdates(HloModule& module, const PassOptions& options) {
  return ApplyRules({{Opcode::kDynamicUpdateSlice, ConcatenateWithEdges},
                     {Opcode::kScatter, std::bind_front(CountInIntegers, kUpdatesPerElement)},
                     {Opcode::kScatter, ScatterRowByRow},
                     {Opcode::kScatter, ScatterIntoCopies}},
                    Computations(module), options);
}

}  // namespace kiln::cpu
