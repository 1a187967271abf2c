#include "buffers/recompute.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/call_graph.h"
#include "buffers/timeline.h"
#include "kiln/dataflow.h"

namespace kiln {
namespace {

bool IsCheap(const HloInstruction& op) {
  const auto* fusion = op.attrs_if<FusionAttrs>();
  return fusion != nullptr && op.shape().is_array() &&
         (fusion->kind == FusionAttrs::Kind::kLoop || fusion->kind == FusionAttrs::Kind::kRow);
}

struct Candidate {
  HloInstruction* kernel;
  std::vector<ValueRead> late_reads;
  int64_t gain;
};

class Finder {
 public:
  Finder(const HloComputation& computation, const MemoryPlan& plan, const Timeline& timeline)
      : flow_(computation), plan_(plan), timeline_(timeline) {}

  void AddCandidates(std::vector<Candidate>& candidates) const {
    for (const HloValue& value : flow_.values()) {
      HloInstruction* kernel = value.definer;
      if (!IsCheap(*kernel) || !IsInArena(value) || Begin(*kernel) >= plan_.peak_step) continue;
      Candidate candidate = {kernel, {}, value.size};
      for (const ValueRead& read : value.reads) {
        if (IsLate(read)) candidate.late_reads.push_back(read);
      }
      const auto can_take_another = [&](const ValueRead& read) {
        return read.reader != nullptr && read.reader->is(Opcode::kFusion) &&
               Begin(*read.reader) > plan_.peak_step &&
               flow_.IsWhole(flow_.inputs(*read.reader)[read.input]);
      };
      if (candidate.late_reads.empty() ||
          !std::ranges::all_of(candidate.late_reads, can_take_another)) {
        continue;
      }
      // Its operands must now wait instead. If those are cheap too, a later round goes on there.
      bool leads_on = true;
      for (const ValueView& input : flow_.inputs(*kernel)) {
        const HloValue& operand = flow_.value(input.value);
        const auto is_late = [&](const ValueRead& read) { return IsLate(read); };
        if (!IsInArena(operand) || std::ranges::any_of(operand.reads, is_late)) continue;
        candidate.gain -= operand.size;
        leads_on &= IsCheap(*operand.definer);
      }
      if (candidate.gain >= (leads_on ? 0 : 1)) candidates.push_back(std::move(candidate));
    }
  }

 private:
  int64_t Begin(const HloInstruction& op) const { return timeline_.steps(op).begin; }
  bool IsLate(const ValueRead& read) const {
    return read.reader == nullptr || timeline_.steps(*read.reader).end >= plan_.peak_step;
  }
  bool IsInArena(const HloValue& value) const {
    return plan_.slices.at(value.definer)[value.leaf].space == BufferSlice::Space::kArena;
  }

  const Dataflow flow_;
  const MemoryPlan& plan_;
  const Timeline& timeline_;
};

void Recompute(const Candidate& candidate) {
  HloComputation& computation = candidate.kernel->parent();
  HloInstruction* again = computation.AddClone(*candidate.kernel, candidate.kernel->operands());
  for (const auto& [reader, input] : candidate.late_reads) {
    const Shape& shape = reader->operand(input)->shape();
    reader->SetOperand(
        input, shape == again->shape() ? again : computation.Add(Opcode::kBitcast, shape, {again}));
  }
}

}  // namespace

bool RecomputeAcrossPeak(HloModule& module, const MemoryPlan& plan, int64_t bytes) {
  const Timeline timeline(*module.entry());
  std::vector<Candidate> candidates;
  for (const HloComputation* computation : ControlFlowComputations(module)) {
    Finder(*computation, plan, timeline).AddCandidates(candidates);
  }
  std::multimap<int64_t, const Candidate*, std::greater<>> by_gain;
  for (const Candidate& candidate : candidates) by_gain.emplace(candidate.gain, &candidate);
  for (const auto& [gain, candidate] : by_gain) {
    Recompute(*candidate);
    bytes -= gain;
    if (bytes <= 0) break;
  }
  return !candidates.empty();
}

}  // namespace kiln
