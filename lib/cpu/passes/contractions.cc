#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/call_graph.h"
#include "cpu/cost.h"
#include "cpu/passes/coded_weights.h"
#include "cpu/passes/depth_groups.h"
#include "cpu/passes/lower.h"
#include "cpu/thresholds.h"
#include "cpu/tiles.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/builder.h"
#include "passes/contractions/depth_parts.h"
#include "passes/contractions/operands.h"
#include "passes/contractions/phases.h"

namespace kiln::cpu {
namespace {

// Whether every partial sum is an integer that f32 holds exactly. Processors multiply floats
// faster.
bool FitsInMantissa(const HloInstruction& op) {
  double bound = static_cast<double>(MatrixSizesOf(op).depth);
  for (const HloInstruction* operand : op.operands()) {
    if (!IsSigned(op.type()) || !IsInteger(operand->type())) return false;
    bound = std::ldexp(bound, BitWidth(operand->type()) - (IsSigned(operand->type()) ? 1 : 0));
  }
  return bound <= 0x1p24;
}

ElementType AccumulatorType(const HloInstruction& op) {
  const bool in_floats =
      IsInteger(op.type()) && BitWidth(op.type()) >= 32 && TilingOf(op).tiled && FitsInMantissa(op);
  return in_floats ? ElementType::kF32 : SumType(op);
}

int64_t WantedParts(const HloInstruction& dot, const Machine& machine) {
  if (BitWidth(dot.type()) < 32 || dot.operand(0)->type() != dot.type()) return 1;
  const auto [batches, rows, columns, depth] = MatrixSizesOf(dot);
  const int64_t lanes = machine.vector_bytes / ByteWidth(dot.type());
  const auto bytes = static_cast<double>(dot.operand(0)->shape().byte_size() +
                                         dot.operand(1)->shape().byte_size());
  const double products =
      static_cast<double>(dot.shape().element_count()) * static_cast<double>(depth);
  const double cycles =
      std::max(products / static_cast<double>(lanes) * kOpCycles, bytes / kBytesPerCycle);
  const int64_t tiles = batches * CeilDiv(std::min(rows, columns), kMaxTileRows) *
                        CeilDiv(std::max(rows, columns), kMostLoopRegisters * lanes);
  if (static_cast<double>(tiles) >= kFewTasks) return 1;
  // The parts' results must be small beside their operands.
  const int64_t least_depth = kDepthPerSide * std::min(rows, columns) + kShallowDepth;
  return static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::min(TasksFor(cycles) / tiles, depth / least_depth)));
}

// Lanes run along the right operand's free dimensions, which is also where weights are packed.
void Orient(Builder& b, Op dot) {
  const DotAttrs& attrs = dot->attrs<DotAttrs>();
  const auto batch = static_cast<int64_t>(attrs.lhs_batch.size()), rank = dot->shape().rank();
  const int64_t split = rank - static_cast<int64_t>(ColumnDims(*dot).size());
  const bool is_transposed =
      dot->uses().size() == 1 && !dot->IsRoot() && dot->uses()[0].user->is(Opcode::kTranspose);
  Op last = is_transposed ? dot->uses()[0].user : dot;
  const Dims order = is_transposed ? last->attrs<DimsAttrs>().dims : Sequence(0, rank);

  const MatrixSizes sizes = MatrixSizesOf(*dot);
  const bool left_is_coded = IsCoded(dot->operand(0));
  const bool left_is_weight = IsWeight(*dot->operand(0)) || left_is_coded;
  const bool right_is_weight = IsWeight(*dot->operand(1)) || IsCoded(dot->operand(1));
  const bool rows_come_last = sizes.columns == 1 || (order.back() >= batch && order.back() < split);
  // A few small rows of weights are as quick on the left, and then nothing is transposed.
  const bool moves_weight = left_is_weight && (left_is_coded || sizes.rows > kFewWeightRows ||
                                               sizes.columns < kFewWeightRows || rows_come_last);
  if (sizes.rows < 4 || !(left_is_weight == right_is_weight ? rows_come_last : moves_weight))
    return;

  Op swapped =
      b.Dot(dot->operand(1), dot->operand(0),
            {attrs.rhs_contracting, attrs.lhs_contracting, attrs.rhs_batch, attrs.lhs_batch},
            dot->type());
  swapped->set_source(dot->source());
  const Dims held = Join(Sequence(0, batch), Sequence(split, rank), Sequence(batch, split));
  const Dims permutation = Pick(InversePermutation(held), order);
  const bool keeps_order = sizes.columns == 1 && !is_transposed;
  last->ReplaceAllUsesWith(IsIdentity(permutation) ? swapped
                           : keeps_order           ? b.Reshape(swapped, last->dims())
                                                   : b.Transpose(swapped, permutation));
}

}  // namespace

absl::StatusOr<bool> LowerContractions(HloModule& module, const Machine& machine,
                                       const Narrowing& narrowing, const PassOptions& options) {
  bool changed = false;
  for (HloComputation* computation : ControlFlowComputations(module)) {
    Builder b(*computation);
    const int64_t before = computation->id_limit();
    for (Op op : computation->PostOrder()) {
      if (op->is(Opcode::kDot)) Orient(b, op);
      if (op->is(Opcode::kConvolution) && ShouldTile(*op))
        SplitIntoPhases(b, op, IsFinite(*op->operand(1)));
    }
    computation->RemoveDeadInstructions();
    for (Op op : computation->PostOrder()) {
      if (IsContraction(*op) && !IsCoded(op->operand(1)))
        SplitDepth(b, op, WantedParts(*op, machine));
    }
    computation->RemoveDeadInstructions();
    GroupedWeights weights;
    CodedWeights coded_weights(b, machine);
    for (Op op : computation->PostOrder()) {
      if (!IsContraction(*op)) continue;
      const bool is_coded = IsFloat(op->type()) && IsCoded(op->operand(1)) && FillsTiles(*op);
      const Tiling tiling = {.tiled = is_coded || ShouldTile(*op)};
      changed |= tiling != TilingOf(*op);
      SetTiling(*op, tiling);
      const bool groups_depth =
          tiling.tiled && !is_coded && NarrowForGroups(b, op, machine, narrowing, options);
      if (!groups_depth) Widen(b, op, AccumulatorType(*op));
      // A loop kernel skips padding, which is the same as multiplying by it if weights are finite.
      if (op->is(Opcode::kConvolution) && (tiling.tiled || !IsFinite(*op->operand(1)))) {
        MakePaddingExplicit(b, op);
      }
      if (groups_depth) KILN_RETURN_IF_ERROR(GroupDepth(b, op, machine, weights));
      if (is_coded)
        KILN_RETURN_IF_ERROR(coded_weights.Lower(op, narrowing.codes && !narrowing.Spares(*op)));
    }
    computation->RemoveDeadInstructions();
    KILN_RETURN_IF_ERROR(b.status());
    changed |= computation->id_limit() != before;
  }
  return changed;
}

}  // namespace kiln::cpu
