#include "gpu/attention/step.h"

#include <algorithm>

#include "gpu/thresholds.h"
#include "ir/backend_config.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "ir/steps.h"

namespace kiln::gpu {
namespace {

std::string_view NameOf(Precision precision) {
  return precision == Precision::kBf16 ? "bf16" : precision == Precision::kTf32 ? "tf32" : "full";
}

absl::Status CheckFits(const AttentionForm& form) {
  const int64_t widest = std::max(form.depth, form.width), rows = Product(form.rows);
  if (widest > kWidestHead) return Unimplemented("its heads are wider than ", kWidestHead);
  if (rows < kShortestSide)
    return Unimplemented("fewer than ", kShortestSide, " queries read the same keys");
  if (form.key_count < kShortestSide) return Unimplemented("it has ", form.key_count, " keys");
  if (Product(form.groups) * CeilDiv(rows, kShortestSide) < kFewAttendingBlocks &&
      form.key_count > kMostKeysOfFewBlocks)
    return Unimplemented("it has many keys for so few queries");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> LowerAttention(const Narrowing& narrowing, const Explain& explain,
                                    HloModule& module, const PassOptions& options) {
  const auto add_step = [&](Builder& b, const FoundAttention& found) -> absl::StatusOr<Op> {
    const AttentionForm& form = found.form;
    KILN_RETURN_IF_ERROR(CheckFits(form));
    const Precision precision = std::min(PrecisionFor(*form.product.end, narrowing),
                                         PrecisionFor(*form.values.links.back().user, narrowing));
    return found.AddAttend(b, /*is_last=*/true, form.root->shape(),
                           Concat("precision = ", NameOf(precision)));
  };
  return ReplaceAttention(module, add_step, explain, options);
}

bool EndsAttention(Op dot) {
  const absl::StatusOr<Softmax> softmax = ReadSoftmax(dot);
  return softmax.ok() && std::max(Product(InnerDims(*softmax->product.end)),
                                  dot->dims()[softmax->width_dim]) <= kWidestHead;
}

std::optional<AttentionStep> ReadAttentionStep(const HloInstruction& op) {
  if (StepName(op) != kAttend || !IsLastStep(op)) return std::nullopt;
  const absl::StatusOr<AttentionForm> form = ReadAttentionForm(*op.callee());
  if (!form.ok() || !CheckFits(*form).ok()) return std::nullopt;
  AttentionStep step = {*form, EndedMask::Of(op, *form), Precision::kFull};
  const std::string word = ConfigWord(op.attrs<CustomCallAttrs>().backend_config, "precision");
  for (Precision precision : {Precision::kTf32, Precision::kBf16}) {
    if (word == NameOf(precision)) step.precision = precision;
  }
  return step;
}

}  // namespace kiln::gpu
