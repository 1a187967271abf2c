#include "gpu/passes/contractions.h"

#include <algorithm>
#include <bit>

#include "analysis/call_graph.h"
#include "analysis/contraction.h"
#include "gpu/factors.h"
#include "gpu/rows.h"
#include "gpu/thresholds.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "passes/contractions/depth_parts.h"
#include "passes/contractions/operands.h"
#include "passes/contractions/phases.h"

namespace kiln::gpu {
namespace {

bool ShouldTile(const HloInstruction& op) {
  const auto [batches, rows, columns, depth] = MatrixSizesOf(op);
  return std::min(rows, columns) >= kFewestTiledRows && rows * columns >= kFewestTiledResults &&
         depth >= kLeastTiledDepth &&
         op.shape().element_count() >= CeilDiv(kFewestTiledProducts, depth);
}

int64_t WantedParts(const HloInstruction& op) {
  const auto [batches, rows, columns, depth] = MatrixSizesOf(op);
  int64_t parts = 1;
  const auto fill = [&](int64_t blocks, int64_t shortest_part) {
    parts = std::max(parts, std::min(kProcessors / blocks, depth / shortest_part));
  };
  if (ShouldTile(op)) {
    // The longer the depth, the larger the tiles that it can make enough of.
    for (int64_t side = kSmallestBusySide; side <= kLongestSide; side *= 2) {
      fill(batches * CeilDiv(rows, side) * CeilDiv(columns, side),
           side * side / kResultsPerTermOfPart);
    }
  } else if (RunsAlongTerms(op)) {
    fill(op.shape().element_count(), kShortestContiguousPart);
  } else {
    fill(CeilDiv(op.shape().element_count(), kWarpLanes), kShortestStridedPart);
  }
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(parts)));
}

// Tensor cores do not round their sums as IEEE 754 does, so strict floats stay away from them.
void NarrowFactors(Builder& b, Op op, Precision precision, const PassOptions& options) {
  if (options.strict_numerics && IsFloat(op->type()) && precision == Precision::kFull) return;
  const Factors factors = ChooseFactors(HoldingType(*op->operand(0)), HoldingType(*op->operand(1)),
                                        op->type(), precision);
  for (int i : {0, 1}) {
    const ElementType type = i == 0 ? factors.left : factors.right;
    const Op x = op->operand(i);
    if (WidensExactly(*x) && x->operand(0)->type() == type) op->SetOperand(i, x->operand(0));
    ConvertOperand(b, op, i, type);
    if (factors.is_tf32) op->SetOperand(i, b.Make(Opcode::kReducePrecision, {x}, kTf32));
  }
}

}  // namespace

absl::StatusOr<bool> LowerContractions(const Narrowing& narrowing, HloModule& module,
                                       const PassOptions& options) {
  bool changed = false;
  for (HloComputation* computation : ControlFlowComputations(module)) {
    Builder b(*computation);
    const int64_t before = computation->id_limit();
    const auto for_each = [&](const auto& rewrite) {
      for (Op op : computation->PostOrder()) {
        if (IsContraction(*op) && !TilingOf(*op).tiled && b.status().ok()) rewrite(op);
      }
      computation->RemoveDeadInstructions();
    };
    for_each([&](Op op) {
      if (op->is(Opcode::kConvolution) && ShouldTile(*op))
        SplitIntoPhases(b, op, IsFinite(*op->operand(1)));
    });
    for_each([&](Op op) {
      Widen(b, op, SumType(*op));
      SplitDepth(b, op, WantedParts(*op));
    });
    for_each([&](Op op) {
      const bool tiled = ShouldTile(*op);
      if (op->is(Opcode::kConvolution) && (tiled || !IsFinite(*op->operand(1))))
        MakePaddingExplicit(b, op);
      if (tiled) NarrowFactors(b, op, PrecisionFor(*op, narrowing), options);
      SetTiling(*op, {.tiled = tiled});
      changed |= tiled;
    });
    KILN_RETURN_IF_ERROR(b.status());
    changed |= computation->id_limit() != before;
  }
  return changed;
}

}  // namespace kiln::gpu
