#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "analysis/index_map.h"
#include "cpu/machine.h"
#include "cpu/passes/known_weights.h"
#include "cpu/passes/lower.h"
#include "cpu/tiles.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/builder.h"
#include "passes/control/hoist.h"
#include "passes/control/rebuild.h"

namespace kiln::cpu {
namespace {

Op Permute(Builder& b, Op x, const Dims& order) {
  return IsIdentity(order) ? x : b.Transpose(x, order);
}

// Gives the op that kernels are to read the panels from.
using Store = std::function<absl::StatusOr<Op>(Builder&, Op panels, bool is_known)>;

// `order` lists the weight's dimensions as depth, batches, columns.
absl::StatusOr<Op> Pack(Builder& b, Op weight, const Dims& order, const MatrixSizes& sizes,
                        int64_t panel, int64_t group, const Store& store) {
  const bool is_known = IsKnown(weight);
  const int64_t padded = RoundUp(sizes.columns, panel);
  const Dims matrix = {sizes.depth, sizes.batches, sizes.columns};
  Op x = b.Reshape(Permute(b, weight, order), matrix);
  if (padded != sizes.columns) {
    x = b.Pad(x, b.Constant(Literal(Shape(weight->type(), {}))),
              {{}, {}, {.high = padded - sizes.columns}});
  }
  x = b.Transpose(b.Reshape(x, {sizes.depth, sizes.batches, padded / panel, panel}), {1, 2, 0, 3});
  const Dims panels = {sizes.batches, padded / panel, sizes.depth, panel};
  const Dims groups = {sizes.batches, padded / panel, sizes.depth / group, group, panel};
  const Dims group_last = {0, 1, 2, 4, 3};
  if (group > 1) x = b.Transpose(b.Reshape(x, groups), group_last);
  KILN_RETURN_IF_ERROR(b.status());
  KILN_ASSIGN_OR_RETURN(x, store(b, x, is_known));

  if (group > 1) x = b.Reshape(b.Transpose(x, group_last), panels);
  x = b.Reshape(b.Transpose(x, {2, 0, 1, 3}), {sizes.depth, sizes.batches, padded});
  x = b.Slice(x, {{0, 0, 0}, matrix, {1, 1, 1}});
  return Permute(b, b.Reshape(x, Pick(weight->dims(), order)), InversePermutation(order));
}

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
    const Dims depth = DepthDims(*op);
    const auto* dot = op->attrs_if<DotAttrs>();
    const Dims order = Join(depth, dot != nullptr ? dot->rhs_batch : Dims{}, ColumnDims(*op));
    const MatrixSizes sizes = MatrixSizesOf(*op);
    Op& view = packed[Join(Dims{right->id(), sizes.batches, sizes.depth}, order)];
    if (view == nullptr) {
      KILN_ASSIGN_OR_RETURN(view,
                            Pack(b, weight, order, sizes, kCacheLineBytes / ByteWidth(op->type()),
                                 DepthGroup(*op), store));
      if (weight != right) view = b.Convert(view, op->type());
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

// Neither folding nor fusion passes the barrier, or the choice of a layer from a stack.
absl::StatusOr<Op> KeepInMemory(Builder& b, Op panels, bool is_known) {
  if (is_known) {
    KILN_ASSIGN_OR_RETURN(panels, Precompute(b, panels));
  }
  return is_known && !panels->is(Opcode::kConstant) ? panels
                                                    : b.Make(Opcode::kOptBarrier, {panels});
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
  const auto hoist = [&](Builder&, Op panels, bool) { return hoisted.emplace_back(panels); };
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
  const auto is_known_or_grouped = [](Op op) {
    return IsKnown(op->operand(1)) || DepthGroup(*op) > 1;
  };
  for (HloComputation* computation : Computations(module)) {
    KILN_ASSIGN_OR_RETURN(const bool packed,
                          PackIn(*computation, is_known_or_grouped, KeepInMemory));
    changed |= packed;
    for (Op op : computation->PostOrder()) {
      if (TilingOf(*op) != Tiling{.tiled = true} || !HasOnePanel(*op)) continue;
      SetTiling(*op, {.tiled = true, .packed = true});
      changed = true;
    }
  }
  return changed;
}

}  // namespace kiln::cpu
