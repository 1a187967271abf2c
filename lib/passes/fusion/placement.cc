#include "passes/fusion/placement.h"

#include <algorithm>
#include <utility>

#include "analysis/index_map.h"
#include "ir/dims.h"
#include "passes/fusion/outline.h"

namespace kiln {

bool HasOneUser(const HloInstruction& op) {
  const auto& uses = op.uses();
  return !op.IsRoot() &&
         std::all_of(uses.begin(), uses.end(), [&](auto& use) { return use.user == uses[0].user; });
}

bool IsFusible(const HloInstruction& op) {
  return HasIndexMap(op) && (!op.is(Opcode::kGetTupleElement) || HasOneUser(*op.operand(0)));
}

const HloInstruction& Core(const HloInstruction& op) {
  return *(op.is(Opcode::kGetTupleElement) ? op.operand(0) : &op);
}

bool RepeatsScalar(const HloInstruction& op) {
  return op.is(Opcode::kBroadcast) && op.operand(0)->dims().empty();
}

double Steps(const HloInstruction& op) { return static_cast<double>(Product(InnerDims(op))); }
double Elements(const HloInstruction& op) { return static_cast<double>(Product(IndexDims(op))); }

FusionAttrs KernelAttrs(const HloInstruction& root, bool has_tiles) {
  using Kind = FusionAttrs::Kind;
  if (root.is(Opcode::kSort) || root.is(Opcode::kTopK)) return {.kind = Kind::kSort};
  if (const auto* call = root.attrs_if<CustomCallAttrs>())
    return {.kind = Kind::kRoutine, .in_place = call->in_place};
  if (DirectOperands(root) == 0) return {.kind = has_tiles ? Kind::kContraction : Kind::kLoop};
  FusionAttrs attrs = {.kind = Kind::kUpdate};
  for (int64_t i = 0; i < DirectOperands(root); ++i) attrs.in_place.push_back({i, i});
  return attrs;
}

std::vector<Placement> PlaceAroundUpdates(const HloComputation& computation,
                                          const PlaceAll& place) {
  const Hazards hazards(computation);
  InstructionSet late_parts;
  // Storing a part can move the ops around it to other kernels, and so make more parts late. Copy
  // insertion keeps the result right whatever the last round leaves.
  constexpr int kMostRounds = 4;
  for (int round = 1;; ++round) {
    std::vector<Placement> placements = place(hazards, late_parts);
    const size_t known = late_parts.size();
    late_parts.merge(hazards.LateParts([&](const HloInstruction& op) {
      return placements[op.id()].inlined || placements[op.id()].is_view;
    }));
    if (late_parts.size() == known || round == kMostRounds) return placements;
  }
}

bool OutlineKernels(HloComputation& computation, const std::vector<Placement>& placements,
                    const std::function<void(HloInstruction&, HloInstruction&)>& made) {
  const auto is_inside = [&](const HloInstruction& op) {
    return placements[op.id()].inlined || (op.is(Opcode::kConstant) && op.dims().empty());
  };
  // Nothing is redirected until every kernel has taken its copies.
  std::vector<std::pair<HloInstruction*, HloInstruction*>> replacements;
  std::vector<HloInstruction*> barriers;
  for (HloInstruction* op : computation.PostOrder()) {
    const Placement& placement = placements[op->id()];
    if (placement.is_view && op->is(Opcode::kReshape)) {
      replacements.emplace_back(op, computation.Add(Opcode::kBitcast, op->shape(), op->operands()));
    }
    if (op->is(Opcode::kOptBarrier)) barriers.push_back(op);
    if (!placement.kernel) continue;
    replacements.emplace_back(op, Outline({op}, is_inside, *placement.kernel, DirectOperands(*op)));
    made(*op, *replacements.back().second);
  }
  for (const auto& [op, replacement] : replacements) op->ReplaceAllUsesWith(replacement);
  for (HloInstruction* barrier : barriers) barrier->ReplaceAllUsesWith(barrier->operand(0));
  computation.RemoveDeadInstructions();
  return !replacements.empty() || !barriers.empty();
}

}  // namespace kiln
