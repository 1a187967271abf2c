#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "analysis/index_map.h"
#include "analysis/sources.h"
#include "cpu/machine.h"
#include "cpu/passes/lower.h"
#include "cpu/passes/panels.h"
#include "cpu/tiles.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/builder.h"
#include "passes/control/hoist.h"
#include "passes/control/rebuild.h"
#include "passes/match.h"

namespace kiln::cpu {
namespace {

absl::StatusOr<bool> PackIn(HloComputation& computation,
                            const std::function<bool(Op contraction)>& selects,
                            const Store& store) {
  Builder b(computation);
  Ops contractions = computation.PostOrder();
  std::erase_if(contractions, [&](Op op) {
    return !TilingOf(*op).tiled || TilingOf(*op).packed || !selects(op);
  });
  std::map<Dims, Op> packed;
  for (Op op : contractions) {
    // A narrow weight stays narrow in memory.
    Op right = op->operand(1), weight = right;
    if (right->is(Opcode::kConvert) &&
        ByteWidth(right->operand(0)->type()) < ByteWidth(op->type())) {
      weight = right->operand(0);
    }
    Op& view = packed[PackingKey(*op)];
    if (view == nullptr) {
      KILN_ASSIGN_OR_RETURN(
          view, Pack(b, AsMatrices(b, *op, weight), kCacheLineBytes / ByteWidth(op->type()),
                     DepthGroup(*op), store));
      view = FromMatrices(b, *op, view);
      if (weight != right) view = b.Convert(view, op->type());
      if (IsKnown(*weight)) RedirectLookups(b, right, view);
    }
    op->SetOperand(1, view);
    SetTiling(*op, {.tiled = true, .depth_group = DepthGroup(*op), .packed = true});
    RemoveIfUnused(right);
  }
  KILN_RETURN_IF_ERROR(b.status());
  computation.RemoveDeadInstructions();
  return !packed.empty();
}

// Whether its right operand lies in memory as a panel would.
bool HasOnePanel(const HloInstruction& op) {
  const HloInstruction& right = *op.operand(1);
  const int64_t last = right.shape().rank() - 1;
  return !HasIndexMap(right) && ColumnDims(op) == Dims{last} && DepthDims(op).back() == last - 1 &&
         right.dims()[last] * ByteWidth(op.type()) == kCacheLineBytes;
}

absl::StatusOr<bool> PackBeforeLoop(HloInstruction& loop) {
  const auto can_hoist = [&](Op contraction) {
    if (DepthGroup(*contraction) > 1) return false;
    Op x = contraction->operand(1);
    while (IsRearrangement(*x)) x = x->operand(0);
    const std::optional<int64_t> element = ParameterElement(*x);
    return element && IsInvariant(loop, *element);
  };
  Ops hoisted;
  const auto hoist = [&](Builder&, Op panels) { return hoisted.emplace_back(panels); };
  KILN_ASSIGN_OR_RETURN(const bool packed, PackIn(*loop.callee(), can_hoist, hoist));
  if (packed) HoistOutOf(loop, hoisted);
  return packed;
}

}  // namespace

absl::StatusOr<bool> PackWeights(HloModule& module, const PassOptions&) {
  absl::Status status;
  bool changed = EditLoopBodies(module, [&](HloInstruction& loop) {
    const absl::StatusOr<bool> packed = PackBeforeLoop(loop);
    status.Update(packed.status());
    return packed.value_or(false);
  });
  KILN_RETURN_IF_ERROR(status);
  const auto is_known = [](Op op) { return IsKnown(*op->operand(1)); };
  const auto is_grouped = [](Op op) { return DepthGroup(*op) > 1; };
  const auto in_each_call = [](Builder& b, Op panels) {
    return b.Make(Opcode::kOptBarrier, {panels});
  };
  for (HloComputation* computation : Computations(module)) {
    KILN_ASSIGN_OR_RETURN(const bool packed, PackIn(*computation, is_known, StoreKnown));
    KILN_ASSIGN_OR_RETURN(const bool grouped, PackIn(*computation, is_grouped, in_each_call));
    changed |= packed || grouped;
    for (Op op : computation->PostOrder()) {
      if (TilingOf(*op) != Tiling{.tiled = true} || !HasOnePanel(*op)) continue;
      SetTiling(*op, {.tiled = true, .packed = true});
      changed = true;
    }
  }
  return changed;
}

}  // namespace kiln::cpu
