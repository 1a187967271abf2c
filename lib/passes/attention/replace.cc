#include "passes/attention/replace.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/call_graph.h"
#include "ir/status.h"
#include "ir/steps.h"
#include "passes/fusion/outline.h"
#include "passes/match.h"

namespace kiln {
namespace {

using enum Opcode;

// Of the ops before an operand of attention that its kernel takes in.
constexpr int kLongestChain = 16;

// Whether its elements are those of its first operand, and cost a load.
bool IsView(const HloInstruction& op) {
  return IsStaticView(op) || Widens(op) || op.is(kDynamicSlice) || op.is(kGather) || op.is(kMask);
}

// Whether it is stored narrow, and at most shifted and scaled since.
bool IsWidened(Op x, int steps) {
  for (; steps > 0 && IsView(*x) && !x->is(kBroadcast); x = x->operand(0), --steps) {
    if (Widens(*x)) return true;
  }
  return steps > 0 && (x->is(kMultiply) || x->is(kSubtract) || x->is(kAdd)) &&
         std::ranges::any_of(x->operands(), [&](Op y) { return IsWidened(y, steps / 2); });
}

// Adds the ops that are cheaper to repeat in the kernel than to store.
void AddCheapOps(Op x, Op mask, std::set<Op>& inside, int steps = kLongestChain) {
  if (steps == 0 || x == mask || inside.contains(x)) return;
  const bool chooses_constant = x->is(kSelect) && Splat(x->operand(1)) && Splat(x->operand(2));
  if (!IsView(*x) && !chooses_constant && !IsWidened(x, steps)) return;
  inside.insert(x);
  for (Op operand : IsView(*x) ? Ops{x->operand(0)} : x->operands())
    AddCheapOps(operand, mask, inside, steps - 1);
}

// A fusion of the softmax, its dots and the cheap ops before them.
Op OutlineAttention(const Softmax& softmax, Op mask) {
  std::set<Op> inside = softmax.ops;
  for (Op op : softmax.ops) {
    for (Op operand : op->is(kMask) ? Ops{op->operand(0)} : op->operands())
      AddCheapOps(operand, mask, inside);
  }
  const auto is_inside = [&](const HloInstruction& op) {
    return inside.contains(const_cast<Op>(&op)) || (op.is(kConstant) && op.dims().empty());
  };
  return Outline({softmax.root}, is_inside, {});
}

std::string Places(int64_t count) { return Concat(count, count == 1 ? " place" : " places"); }

// `misses` has the roots that each reason holds for.
void Report(const Explain& explain, int64_t count, const std::map<std::string, Ops>& misses) {
  if (count > 0) explain(Concat("attention is one op in ", Places(count)));
  for (const auto& [reason, roots] : misses) {
    const SourceInfo* source = roots[0]->source().get();
    explain(Concat(
        "attention stays plain ops in ", Places(std::ssize(roots)), ", from %", roots[0]->name(),
        source && !source->file.empty() ? Concat(" at ", source->file, ":", source->line) : "",
        ", because ", reason));
  }
}

// Fails as ReadSoftmax does, and then leaves the ops as they are.
absl::Status Lower(Builder& b, Op root, const AddAttentionSteps& add_steps) {
  KILN_ASSIGN_OR_RETURN(const Softmax softmax, ReadSoftmax(root));
  const std::optional<KeyMask> mask = MaskOf(FirstAxis({softmax.scores.end, softmax.key_dim}));
  const Op mask_array = mask ? mask->axis.array : nullptr;
  const Op fusion = OutlineAttention(softmax, mask_array);
  HloComputation* work = fusion->callee();
  const Ops arguments = fusion->operands();
  root->parent().Remove(fusion);
  KILN_ASSIGN_OR_RETURN(const AttentionForm form, ReadAttentionForm(*work));
  const int64_t number = std::ranges::find(arguments, mask_array) - arguments.begin();
  const std::optional<Path> to_mask = number < std::ssize(arguments)
                                          ? PathBetween(form.scores.end, work->parameter(number))
                                          : std::nullopt;
  KILN_ASSIGN_OR_RETURN(const Op result, add_steps(b, {work, arguments, form, mask, to_mask}));
  if (result != nullptr) root->ReplaceAllUsesWith(result);
  return absl::OkStatus();
}

}  // namespace

Op FoundAttention::AddAttend(Builder& b, bool is_last, const Shape& shape,
                             std::string_view settings) const {
  const double flops = 2.0 * form.root->shape().element_count() / form.width * form.key_count *
                       (form.depth + form.width);
  std::string config = Concat("flops = ", static_cast<int64_t>(std::min(flops, 0x1p62)));
  Ops ends;
  // The sizes say all about a mask of one row.
  if (to_mask && (form.sizes.empty() || to_mask->end->shape().element_count() > form.key_count)) {
    config += Concat(", summarises = ", to_mask->end->attrs<IndexAttrs>().index,
                     ", along = ", mask->axis.dim);
    ends.push_back(KeyEnds(b, *mask).op);
  }
  return AddStep(b, kAttend, is_last, shape, ends,
                 Concat("{", config, settings.empty() ? "" : ", ", settings, "}"));
}

Op FoundAttention::AddStep(Builder& b, std::string_view name, bool is_last, const Shape& shape,
                           const Ops& working_arrays, const std::string& config) const {
  CustomCallAttrs attrs = StepAttrs(name, is_last);
  attrs.backend_config = config;
  const Op call =
      b.Make(kCustomCall, Shape::Tuple({shape}), Join(arguments, working_arrays), attrs, {work});
  if (call == nullptr) return nullptr;
  call->set_name(std::string(name));
  call->set_source(work->root()->source());
  return b.GetTupleElement(call, 0);
}

absl::StatusOr<bool> ReplaceAttention(HloModule& module, const AddAttentionSteps& add_steps,
                                      const Explain& explain, const PassOptions& options) {
  if (options.strict_numerics) return false;
  int64_t count = 0;
  std::map<std::string, Ops> misses;
  const std::vector<HloComputation*> computations = ControlFlowComputations(module);
  for (HloComputation* computation : computations) {
    Builder b(*computation);
    for (Op op : computation->PostOrder()) {
      const absl::Status lowered = Lower(b, op, add_steps);
      KILN_RETURN_IF_ERROR(At(*op, b.status()));
      if (absl::IsUnimplemented(lowered)) misses[std::string(lowered.message())].push_back(op);
      count += lowered.ok() ? 1 : 0;
    }
  }
  if (explain) Report(explain, count, misses);
  if (count > 0) std::ranges::for_each(computations, &HloComputation::RemoveDeadInstructions);
  if (count > 0 || !misses.empty()) module.RemoveDeadComputations();
  return count > 0;
}

}  // namespace kiln
