#include "cpu/plugins/offer.h"

#include <algorithm>
#include <set>

#include "analysis/call_graph.h"
#include "analysis/contraction.h"
#include "cpu/passes/coded_weights.h"
#include "ir/status.h"
#include "kiln/computation.h"

namespace kiln::cpu {
namespace {

void ReplaceByCall(const Candidate& candidate, const Claim& claim, CallTargets& targets) {
  Op last = candidate.chain()[claim.op_count - 1];
  HloComputation& computation = last->parent();
  Ops inputs = candidate.Inputs(claim.op_count);
  for (Op& input : inputs) {
    if (!claim.drops_constants || !input->is(Opcode::kConstant)) continue;
    const Shape scalar(input->type(), {});
    input = computation.Add(Opcode::kConstant, scalar, {}, ConstantAttrs{Literal(scalar)});
  }
  Op call = computation.Add(Opcode::kCustomCall, last->shape(), inputs,
                            CustomCallAttrs{.target = targets.AddClaimed(claim.call)});
  call->set_name(Concat(claim.plugin, ".", candidate.chain()[0]->name()));
  call->set_source(candidate.chain()[0]->source());
  last->ReplaceAllUsesWith(call);
}

absl::Status OfferIn(HloComputation& computation, const Offer& offer, CallTargets& targets) {
  // Contractions go first, so that no elementwise chain takes away what follows one.
  Ops ops, elementwise;
  for (Op op : computation.PostOrder())
    (IsElementwise(op->opcode()) ? elementwise : ops).push_back(op);
  ops.insert(ops.end(), elementwise.begin(), elementwise.end());
  std::set<Op> claimed;
  for (Op op : ops) {
    if (claimed.contains(op) || !Candidate::CanStartAt(*op)) continue;
    if (offer.keeps_coded_products && IsContraction(*op) &&
        std::ranges::any_of(op->operands(), IsCoded))
      continue;
    const Candidate candidate(op, offer.target.machine);
    std::vector<Claim> claims;
    for (const Plugin& plugin : offer.plugins) {
      KILN_ASSIGN_OR_RETURN(std::optional<Claim> claim,
                            plugin.Ask(candidate, offer.target, offer.strict_numerics));
      if (claim) claims.push_back(*std::move(claim));
    }
    if (claims.empty()) continue;
    KILN_ASSIGN_OR_RETURN(const std::string winner, offer.judge(candidate, claims));
    const auto claim = std::ranges::find(claims, winner, &Claim::plugin);
    if (claim == claims.end()) continue;
    ReplaceByCall(candidate, *claim, targets);
    // At once, so that what they read has one user fewer.
    for (int64_t i = claim->op_count; i-- > 0;) {
      claimed.insert(candidate.chain()[i]);
      computation.Remove(candidate.chain()[i]);
    }
  }
  computation.RemoveDeadInstructions();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> OfferToPlugins(HloModule& module, const Offer& offer, CallTargets& targets) {
  if (offer.plugins.empty()) return false;
  // Reducers and comparators stay as they are, even if control flow shares them.
  std::set<const HloComputation*> on_scalars;
  for (const HloComputation* computation : Computations(module)) {
    for (Op op : computation->PostOrder()) {
      if (!IsControlFlow(*op)) on_scalars.insert(op->callees().begin(), op->callees().end());
      const auto* call = op->attrs_if<CustomCallAttrs>();
      if (call != nullptr && call->target.starts_with(kClaimedPrefix))
        return At(*op, InvalidArgument("its target is reserved for what plug-ins claim"));
    }
  }
  for (HloComputation* computation : Computations(module)) {
    if (!on_scalars.contains(computation))
      KILN_RETURN_IF_ERROR(OfferIn(*computation, offer, targets));
  }
  return true;
}

}  // namespace kiln::cpu
