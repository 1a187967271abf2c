#include "cpu/passes/panels.h"

#include "analysis/contraction.h"
#include "analysis/index_map.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/formula.h"
#include "passes/weights/known.h"

namespace kiln::cpu {
namespace {

Dims MatrixOrder(const HloInstruction& op) {
  const auto* dot = op.attrs_if<DotAttrs>();
  return Join(DepthDims(op), dot != nullptr ? dot->rhs_batch : Dims{}, ColumnDims(op));
}

}  // namespace

// Neither folding nor fusion passes the barrier, or the choice of a layer from a stack.
absl::StatusOr<Op> StoreKnown(Builder& b, Op panels) {
  KILN_ASSIGN_OR_RETURN(const Op stored, Precompute(b, panels));
  const bool is_layer = stored->is(Opcode::kReshape) && KnownValue::Of(stored);
  return is_layer ? stored : b.Make(Opcode::kOptBarrier, {stored});
}

Dims PackingKey(const HloInstruction& op) {
  const MatrixSizes sizes = MatrixSizesOf(op);
  return Join(Dims{op.operand(1)->id(), sizes.batches, sizes.depth}, MatrixOrder(op));
}

Op AsMatrices(Builder& b, const HloInstruction& contraction, Op weight) {
  const MatrixSizes sizes = MatrixSizesOf(contraction);
  return b.Reshape(formula::Transpose({&b, weight}, MatrixOrder(contraction)).op,
                   {sizes.depth, sizes.batches, sizes.columns});
}

Op FromMatrices(Builder& b, const HloInstruction& contraction, Op matrices) {
  const Dims order = MatrixOrder(contraction);
  const Op ordered = b.Reshape(matrices, Pick(contraction.operand(1)->dims(), order));
  return formula::Transpose({&b, ordered}, InversePermutation(order)).op;
}

absl::StatusOr<Op> Pack(Builder& b, Op x, int64_t width, int64_t group, const Store& store) {
  KILN_RETURN_IF_ERROR(b.status());
  const Dims matrix = x->dims();
  const int64_t depth = matrix[0], batches = matrix[1], padded = RoundUp(matrix[2], width);
  if (padded != matrix[2])
    x = b.Pad(x, b.Constant(Literal(Shape(x->type(), {}))), {{}, {}, {.high = padded - matrix[2]}});
  x = b.Transpose(b.Reshape(x, {depth, batches, padded / width, width}), {1, 2, 0, 3});
  const Dims panels = {batches, padded / width, depth, width};
  const Dims groups = {batches, padded / width, depth / group, group, width};
  const Dims group_last = {0, 1, 2, 4, 3};
  if (group > 1) x = b.Transpose(b.Reshape(x, groups), group_last);
  KILN_RETURN_IF_ERROR(b.status());
  KILN_ASSIGN_OR_RETURN(x, store(b, x));

  if (group > 1) x = b.Reshape(b.Transpose(x, group_last), panels);
  x = b.Reshape(b.Transpose(x, {2, 0, 1, 3}), {depth, batches, padded});
  return b.Slice(x, {{0, 0, 0}, matrix, {1, 1, 1}});
}

void RedirectLookups(Builder& b, Op table, Op view) {
  for (; view != nullptr; table = table->operand(0)) {
    for (const auto& [user, operand] : std::vector(table->uses())) {
      const bool looks_up = user->is(Opcode::kGather) || user->is(Opcode::kDynamicSlice);
      if (looks_up && operand == 0) user->SetOperand(0, view);
    }
    if (table->is(Opcode::kReshape)) {
      view = b.Reshape(view, table->operand(0)->dims());
    } else if (table->is(Opcode::kTranspose)) {
      view = b.Transpose(view, InversePermutation(table->attrs<DimsAttrs>().dims));
    } else if (table->is(Opcode::kConvert) && IsFloat(table->operand(0)->type()) &&
               BitWidth(table->operand(0)->type()) < BitWidth(table->type())) {
      view = b.Convert(view, table->operand(0)->type());
    } else {
      return;
    }
  }
}

}  // namespace kiln::cpu
