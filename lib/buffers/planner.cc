#include "buffers/planner.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/call_graph.h"
#include "analysis/views.h"
#include "buffers/alternate.h"
#include "buffers/assignment.h"
#include "buffers/checker.h"
#include "buffers/copy_insertion.h"
#include "buffers/dense_checker.h"
#include "buffers/entry_aliases.h"
#include "buffers/normalize.h"
#include "buffers/recompute.h"
#include "buffers/schedule.h"
#include "buffers/stored_parts.h"
#include "ir/status.h"
#include "kiln/alias_analysis.h"

namespace kiln {
namespace {

// Callers go first: what a callee may overwrite depends on what its caller can spare.
ModuleSharing CopyAndSchedule(HloModule& module, AliasAnalysis& aliases, MemoryPlan& plan) {
  Homes entry_homes(LeafCount(module.result_shape()), kOwnBuffer);
  for (const MemoryPlan::Alias& alias : plan.aliases) entry_homes[alias.result] = alias.argument;

  ModuleSharing all;
  std::vector<std::pair<HloComputation*, Homes>> pending = {{module.entry(), entry_homes}};
  while (!pending.empty()) {
    const auto [computation, homes] = std::move(pending.back());
    pending.pop_back();
    Sharing sharing = InsertCopies(*computation, homes, aliases, plan.copy_reasons);
    computation->set_schedule(ChooseSchedule(sharing));
    ExplainStoredParts(sharing, plan.copy_reasons);
    for (const HloInstruction* op : computation->schedule()) {
      if (!IsControlFlow(*op)) continue;
      std::vector<Homes> callee_homes = aliases.CalleeHomes(sharing.flow(), *op);
      for (size_t i = 0; i < callee_homes.size(); ++i) {
        pending.emplace_back(op->callee(i), std::move(callee_homes[i]));
      }
    }
    all.emplace(computation, std::move(sharing));
  }
  return all;
}

absl::StatusOr<MemoryPlan> PlanAsItIs(HloModule& module) {
  KILN_RETURN_IF_ERROR(NormalizeForPlanning(module));
  AliasAnalysis aliases(module);
  PairDonors(module, aliases);
  MemoryPlan plan{.aliases = LeafAliases(module)};
  const ModuleSharing sharing = CopyAndSchedule(module, aliases, plan);
  AssignBuffers(module, sharing, plan);
  KILN_RETURN_IF_ERROR(InContext("the memory plan is wrong", CheckPlan(module, plan)));
  KILN_RETURN_IF_ERROR(CheckDenseBuffers(module, plan));
  return plan;
}

}  // namespace

absl::StatusOr<MemoryPlan> PlanMemory(HloModule& module) {
  KILN_ASSIGN_OR_RETURN(MemoryPlan plan, PlanAsItIs(module));
  if (AlternateLoopBuffers(module, plan)) return PlanAsItIs(module);
  return plan;
}

absl::StatusOr<MemoryPlan> FitMemory(HloModule& module, MemoryPlan plan, int64_t limit) {
  constexpr int kMostRounds = 48;
  for (int round = 0; round < kMostRounds && plan.arena_bytes > limit; ++round) {
    if (!RecomputeAcrossPeak(module, plan, plan.arena_bytes - limit)) break;
    KILN_ASSIGN_OR_RETURN(plan, PlanAsItIs(module));
  }
  return plan;
}

std::string ToString(const BufferSlice& slice) {
  constexpr const char* kNames[] = {"argument", "result", "arena", "constant"};
  std::string text = kNames[static_cast<int>(slice.space)];
  if (slice.space != BufferSlice::Space::kArena) absl::StrAppend(&text, slice.index);
  return absl::StrCat(text, "[", slice.offset, ":", slice.offset + slice.size, "]");
}

std::string ToString(const HloModule& module, const MemoryPlan& plan) {
  std::string text = absl::StrCat("arena: ", plan.arena_bytes, " bytes, peak ", plan.peak_bytes);
  absl::StrAppend(&text, "\ncopies: ", plan.copy_reasons.size(), "\n");
  for (const MemoryPlan::Alias& alias : plan.aliases) {
    absl::StrAppend(&text, "result", alias.result, alias.must_alias ? " must" : " may",
                    " alias argument", alias.argument, "\n");
  }
  for (const HloComputation* computation : ControlFlowComputations(module)) {
    absl::StrAppend(&text, "\n", computation->name(), ":\n");
    for (const HloInstruction* op : computation->schedule()) {
      if (op->is(Opcode::kTuple) || op->is(Opcode::kGetTupleElement)) continue;
      absl::StrAppend(&text, "  %", op->name(), " = ", std::string(Name(op->opcode())));
      for (const BufferSlice& slice : plan.slices.at(op)) {
        absl::StrAppend(&text, " ", ToString(slice));
      }
      if (plan.copy_reasons.contains(op)) absl::StrAppend(&text, "  // ", plan.copy_reasons.at(op));
      text += "\n";
    }
  }
  return text;
}

}  // namespace kiln
