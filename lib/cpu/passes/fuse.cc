#include "cpu/passes/fuse.h"

#include <map>

#include "analysis/call_graph.h"
#include "cpu/passes/placement.h"
#include "passes/fusion/demand.h"

namespace kiln::cpu {
namespace {

// The op whose elements the loops of the kernel of `root` go through.
const HloInstruction& LoopsOf(HloInstruction& root, const std::vector<Placement>& placements) {
  if (root.is(Opcode::kDynamicUpdateSlice)) return *root.operand(1);
  if (root.is(Opcode::kScatter)) return *root.operands().back();
  const HloInstruction* contraction = placements[root.id()].contraction;
  return contraction != nullptr ? *contraction : root;
}

// `loops` have it as their body.
bool FuseIn(HloComputation& computation, const Ops& loops, const Machine& machine) {
  computation.RemoveDeadInstructions();
  const std::vector<std::vector<Extent>> extents = FindExtents(computation);
  for (Op loop : loops) CropInvariants(*loop, extents);
  Ops sizes;
  for (const std::vector<Extent>& own : extents) {
    for (const Extent& extent : own) sizes.push_back(extent.size);
  }
  const std::vector<Placement> placements = PlaceValues(computation, sizes, machine);
  return OutlineKernels(computation, placements, [&](HloInstruction& root, HloInstruction& fusion) {
    SetExtents(fusion, extents[LoopsOf(root, placements).id()]);
  });
}

}  // namespace

absl::StatusOr<bool> Fuse(HloModule& module, const Machine& machine) {
  bool changed = false;
  const std::vector<HloComputation*> computations = ControlFlowComputations(module);
  std::map<const HloComputation*, Ops> loops;
  for (HloComputation* computation : computations) {
    computation->RemoveDeadInstructions();
    for (Op op : computation->PostOrder()) {
      if (op->is(Opcode::kWhile)) loops[op->callee(0)].push_back(op);
    }
  }
  for (HloComputation* computation : computations)
    changed |= FuseIn(*computation, loops[computation], machine);
  return changed;
}

}  // namespace kiln::cpu
