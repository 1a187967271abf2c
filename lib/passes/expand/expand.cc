#include "passes/expand/expand.h"

#include "passes/expand/expansions.h"

namespace kiln {
namespace formula {
namespace {

Expansion ExpansionFor(Opcode opcode) {
  using enum Opcode;
  // clang-format off
  switch (opcode) {
    case kAddDependency:
    case kAllReduceDone:
    case kAsyncUpdate:
    case kCopy:
    case kDomain:
    case kOptBarrier:             return FirstOperand;
    case kFusion:                 return FusionToCall;
    case kClamp:
    case kSelect:                 return BroadcastScalarOperands;
    case kDynamicSlice:
    case kDynamicUpdateSlice:     return SplitStartVector;
    case kShuffle:                return ExpandShuffle;
    case kSort:                   return SortLastDimension;
    case kBitcastConvert:         return ExpandBitcastConvert;
    case kSelectAndScatter:       return ExpandSelectAndScatter;
    case kMap:                    return ExpandMap;
    case kScan:                   return ExpandScan;
    case kPartitionId:
    case kReplicaId:              return DeviceId;
    case kAllGather:
    case kAllReduce:
    case kAllReduceStart:
    case kAllToAll:
    case kCollectiveBroadcast:
    case kCollectivePermute:
    case kCollectiveReduce:
    case kReduceScatter:          return ExpandCollective;
    case kRaggedAllToAll:         return ExpandRaggedAllToAll;
    case kAllGatherStart:
    case kAsyncStart:
    case kCollectivePermuteStart:
    case kCopyStart:              return ExpandStart;
    case kAllGatherDone:
    case kAsyncDone:
    case kCollectivePermuteDone:
    case kCopyDone:               return ExpandDone;
    case kBatchNormGrad:          return ExpandBatchNormGrad;
    case kBatchNormInference:     return ExpandBatchNormInference;
    case kBatchNormTraining:      return ExpandBatchNormTraining;
    case kStochasticConvert:      return ExpandStochasticConvert;
    case kRaggedDot:              return ExpandRaggedDot;
    case kScaledDot:              return ExpandScaledDot;
    case kCholesky:               return ExpandCholesky;
    case kTriangularSolve:        return ExpandTriangularSolve;
    case kRng:                    return ExpandRng;
    case kRngBitGenerator:        return ExpandRngBitGenerator;
    case kRngGetAndUpdateState:   return ExpandRngState;
    case kCustomCall:             return ExpandCustomCall;
    case kImag:
    case kReal:                   return PartOfReal;
    default:                      return nullptr;
  }
  // clang-format on
}

Expanded Expand(const Site& site) {
  if (HasOnlyEmptyResults(site.instruction)) return Zeros(site.builder, site.shape());
  if (const Expansion expansion = ExpansionFor(site.instruction.opcode())) {
    KILN_ASSIGN_OR_RETURN(const Value expanded, expansion(site));
    if (expanded.op != &site.instruction) return expanded;
  }
  return AvoidEmptyOperands(site);
}

// Expands each instruction that the computation has now.
absl::StatusOr<bool> ExpandOnce(HloComputation& computation) {
  bool changed = computation.RemoveDeadInstructions();
  Builder builder(computation);
  for (HloInstruction* instruction : computation.PostOrder()) {
    const Site site = {builder, *instruction};
    KILN_ASSIGN_OR_RETURN(const bool replaced, Replace(site, Expand(site)));
    changed |= replaced;
  }
  return changed;
}

}  // namespace

absl::StatusOr<bool> Replace(const Site& site, const Expanded& expanded) {
  HloInstruction& instruction = site.instruction;
  KILN_RETURN_IF_ERROR(At(instruction, expanded.ok() ? site.builder.status() : expanded.status()));
  if (expanded->op == &instruction) return false;
  instruction.ReplaceAllUsesWith(expanded->op);
  instruction.parent().Remove(&instruction);
  return true;
}

}  // namespace formula

absl::StatusOr<bool> ExpandOps(HloModule& module, const PassOptions&) {
  bool any_changed = false;
  for (bool changed = true; changed; any_changed |= changed) {
    changed = false;
    for (HloComputation* computation : Computations(module)) {
      KILN_ASSIGN_OR_RETURN(const bool expanded, formula::ExpandOnce(*computation));
      changed |= expanded;
    }
  }
  return any_changed;
}

}  // namespace kiln
