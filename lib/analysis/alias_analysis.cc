#include "kiln/alias_analysis.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "analysis/call_graph.h"
#include "analysis/views.h"
#include "ir/dims.h"

namespace kiln {

AliasAnalysis::AliasAnalysis(const HloModule& module) {
  for (const HloComputation* computation : ControlFlowComputations(module)) {
    const Dataflow flow(*computation);
    for (const HloInstruction* op : flow.order()) {
      std::vector<int64_t> inputs = FindUpdatedInputs(flow, *op);
      if (!inputs.empty()) updated_inputs_[op] = std::move(inputs);
    }
    summaries_[computation] = Summarize(flow);
  }
}

int64_t AliasAnalysis::UpdatedInput(const HloValue& value) const {
  const auto found = updated_inputs_.find(value.definer);
  return found == updated_inputs_.end() ? kNoIndex : found->second[value.leaf];
}

void AliasAnalysis::Separate(const HloValue& value) {
  updated_inputs_.at(value.definer)[value.leaf] = kNoIndex;
}

std::vector<Homes> AliasAnalysis::CalleeHomes(const Dataflow& flow,
                                              const HloInstruction& op) const {
  const int64_t count = std::ssize(flow.leaves(op));
  const std::vector<int64_t> defined = flow.DefinedBy(op);
  if (op.is(Opcode::kWhile)) {
    Homes body(count, kAnywhere);
    for (int64_t value : defined) {
      const int64_t input = UpdatedInput(flow.value(value));
      if (input != kNoIndex) body[input] = input;
    }
    return {body, {kAnywhere}};
  }
  std::vector<Homes> all;
  for (const Arrivals& arrivals : FindArrivals(flow, op)) {
    Homes& homes = all.emplace_back(count, kOwnBuffer);
    for (int64_t value : defined) {
      const int64_t input = UpdatedInput(flow.value(value));
      if (input == kNoIndex) continue;
      const auto found = arrivals.find(flow.inputs(op)[input].value);
      if (found != arrivals.end()) homes[flow.value(value).leaf] = found->second;
    }
  }
  return all;
}

std::vector<int64_t> AliasAnalysis::ChainHeads(const Dataflow& flow) const {
  std::vector<int64_t> heads;
  for (const HloValue& value : flow.values()) {
    const int64_t input = UpdatedInput(value);
    const ValueView old = input == kNoIndex ? ValueView{} : flow.inputs(*value.definer)[input];
    heads.push_back(flow.IsWhole(old) ? heads[old.value] : std::ssize(heads));
  }
  return heads;
}

AliasAnalysis::Summary AliasAnalysis::Summarize(const Dataflow& flow) const {
  Summary summary{.is_forwarded = ForwardedLeaves(flow)};
  for (const ValueView& view : flow.parameters()) {
    summary.is_read.push_back(view.value != kNoIndex && !flow.value(view.value).reads.empty());
  }
  const std::vector<int64_t> heads = ChainHeads(flow);
  for (const ValueView& view : flow.results()) {
    summary.origins.push_back(flow.IsWhole(view) ? flow.value(heads[view.value]).parameter_leaf
                                                 : kNoIndex);
  }
  return summary;
}

std::vector<int64_t> AliasAnalysis::FindUpdatedInputs(const Dataflow& flow,
                                                      const HloInstruction& op) const {
  if (op.is(Opcode::kConditional) || op.is(Opcode::kCall)) return FindReturnedInputs(flow, op);
  std::vector<int64_t> inputs;
  if (op.is(Opcode::kWhile)) {
    for (bool forwarded : summaries_.at(op.callee()).is_forwarded) {
      inputs.push_back(forwarded ? kNoIndex : std::ssize(inputs));
    }
  } else if (op.is(Opcode::kDynamicUpdateSlice) || op.is(Opcode::kScatter)) {
    inputs = Sequence(0, std::ssize(flow.leaves(op)));
  } else if (op.is(Opcode::kFusion) || op.is(Opcode::kCustomCall)) {
    const std::vector<BufferPair>& pairs = op.is(Opcode::kFusion)
                                               ? op.attrs<FusionAttrs>().in_place
                                               : op.attrs<CustomCallAttrs>().in_place;
    if (!pairs.empty()) inputs.assign(flow.leaves(op).size(), kNoIndex);
    for (const BufferPair& pair : pairs) inputs[pair.result] = pair.operand;
  }
  return inputs;
}

std::vector<int64_t> AliasAnalysis::FindReturnedInputs(const Dataflow& flow,
                                                       const HloInstruction& op) const {
  absl::flat_hash_set<int64_t> unavailable;
  for (const Arrivals& arrivals : FindArrivals(flow, op)) {
    for (const auto& [value, leaf] : arrivals) {
      if (leaf == kNoIndex) unavailable.insert(value);
    }
  }
  std::vector<int64_t> inputs(flow.leaves(op).size(), kNoIndex);
  const std::vector<int64_t> first_inputs = FirstInputs(flow, op);
  for (size_t callee = 0; callee < op.callees().size(); ++callee) {
    const std::vector<int64_t>& origins = summaries_.at(op.callee(callee)).origins;
    for (size_t result = 0; result < inputs.size(); ++result) {
      if (inputs[result] != kNoIndex || origins[result] == kNoIndex) continue;
      const int64_t input = first_inputs[callee] + origins[result];
      if (unavailable.insert(flow.inputs(op)[input].value).second) inputs[result] = input;
    }
  }
  return inputs;
}

std::vector<AliasAnalysis::Arrivals> AliasAnalysis::FindArrivals(const Dataflow& flow,
                                                                 const HloInstruction& op) const {
  std::vector<Arrivals> all(op.callees().size());
  const std::vector<int64_t> first_inputs = FirstInputs(flow, op);
  for (size_t callee = 0; callee < all.size(); ++callee) {
    const std::vector<bool>& is_read = summaries_.at(op.callee(callee)).is_read;
    for (size_t leaf = 0; leaf < is_read.size(); ++leaf) {
      if (!is_read[leaf]) continue;
      const ValueView& view = flow.inputs(op)[first_inputs[callee] + leaf];
      const auto [arrival, is_first] = all[callee].try_emplace(view.value, leaf);
      if (!is_first || !flow.IsWhole(view)) arrival->second = kNoIndex;
    }
  }
  return all;
}

std::vector<bool> ForwardedLeaves(const Dataflow& body) {
  std::vector<bool> forwarded;
  for (size_t i = 0; i < std::min(body.results().size(), body.parameters().size()); ++i) {
    forwarded.push_back(body.results()[i] == body.parameters()[i]);
  }
  return forwarded;
}

std::vector<int64_t> FirstInputs(const Dataflow& flow, const HloInstruction& op) {
  std::vector<int64_t> firsts(op.callees().size());
  if (!op.is(Opcode::kConditional)) return firsts;
  int64_t input = 0;
  for (size_t branch = 0; branch < firsts.size(); ++branch) {
    input += std::ssize(flow.leaves(*op.operand(branch)));
    firsts[branch] = input;
  }
  return firsts;
}

bool MayOverwrite(const Dataflow& flow, int64_t value, int64_t old_value) {
  const HloValue& result = flow.value(value);
  const auto* fusion = result.definer->attrs_if<FusionAttrs>();
  if (fusion == nullptr || result.size != flow.value(old_value).size) return false;
  const std::vector<BufferPair>& pairs = fusion->may_overwrite;
  const std::vector<ValueView>& inputs = flow.inputs(*result.definer);
  for (int64_t input = 0; input < std::ssize(inputs); ++input) {
    if (inputs[input].value != old_value) continue;
    if (!flow.IsWhole(inputs[input])) return false;
    if (std::count(pairs.begin(), pairs.end(), BufferPair{result.leaf, input}) == 0) return false;
  }
  return true;
}

}  // namespace kiln
