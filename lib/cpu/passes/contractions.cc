#include <algorithm>
#include <cmath>

#include "analysis/call_graph.h"
#include "cpu/passes/coded_weights.h"
#include "cpu/passes/depth_groups.h"
#include "cpu/passes/depth_parts.h"
#include "cpu/passes/lower.h"
#include "cpu/passes/phases.h"
#include "cpu/thresholds.h"
#include "cpu/tiles.h"
#include "ir/dims.h"
#include "ir/float_format.h"
#include "ir/status.h"
#include "kiln/builder.h"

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

// Integer sums wrap alike in any width, so narrowing the result afterwards is exact.
ElementType AccumulatorType(const HloInstruction& op) {
  if (IsInteger(op.type()) && BitWidth(op.type()) >= 32 && TilingOf(op).tiled && FitsInMantissa(op))
    return ElementType::kF32;
  if (!IsFloat(op.type())) return BitWidth(op.type()) >= 32 ? op.type() : ElementType::kS32;
  const bool is_wide = op.type() == ElementType::kF64 ||
                       op.operand(0)->type() == ElementType::kF64 ||
                       op.operand(1)->type() == ElementType::kF64;
  return is_wide ? ElementType::kF64 : ElementType::kF32;
}

Op ConvertTo(Builder& b, Op x, ElementType type) {
  return x->type() == type ? x : b.Convert(x, type);
}

void Widen(Builder& b, Op op) {
  const ElementType type = op->type(), wide = AccumulatorType(*op);
  for (int i = 0; i < 2; ++i) op->SetOperand(i, ConvertTo(b, op->operand(i), wide));
  if (type == wide) return;
  op->set_shape(op->shape().WithType(wide));
  op->ReplaceAllUsesWith(b.Convert(op, type));
}

bool IsFinite(const HloInstruction& weights) {
  if (!IsFloat(weights.type())) return true;
  if (!IsWeight(weights)) return false;
  const HloInstruction* source = &SourceOf(weights);
  const Literal& literal = source->attrs<ConstantAttrs>().literal;
  // A conversion on the way may overflow.
  std::vector<ElementType> roundings;
  for (const HloInstruction* op = &weights; op != source; op = op->operand(0)) {
    if (op->is(Opcode::kConvert)) roundings.insert(roundings.begin(), op->type());
  }
  if (!std::ranges::all_of(roundings, IsFloat)) return false;
  for (int64_t i = 0, count = literal.shape().element_count(); i < count; ++i) {
    double value = literal.GetDouble(i);
    for (ElementType type : roundings) value = DecodeFloat(type, EncodeFloat(type, value));
    if (!std::isfinite(value)) return false;
  }
  return true;
}

void MakePaddingExplicit(Builder& b, Op conv) {
  auto& attrs = conv->mutable_attrs<ConvolutionAttrs>();
  std::vector<Padding> padding(conv->shape().rank());
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    WindowDim& window = attrs.window[i];
    padding[attrs.input_spatial[i]] = {std::exchange(window.pad_low, 0),
                                       std::exchange(window.pad_high, 0),
                                       std::exchange(window.base_dilation, 1) - 1};
  }
  if (padding == std::vector<Padding>(padding.size())) return;
  conv->SetOperand(
      0, b.Pad(conv->operand(0), b.Full(Shape(conv->operand(0)->type(), {}), 0), padding));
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
      if (IsContraction(*op) && !IsCoded(op->operand(1))) SplitLongDepth(b, op, machine);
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
      if (!groups_depth) Widen(b, op);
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
