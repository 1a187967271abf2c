// Attention as one step on a GPU, and where it is used.
#ifndef KILN_GPU_ATTENTION_STEP_H_
#define KILN_GPU_ATTENTION_STEP_H_

#include <optional>

#include "gpu/factors.h"
#include "passes/attention/replace.h"

namespace kiln::gpu {

// ReplaceAttention, where the rows of a group fill a tile.
absl::StatusOr<bool> LowerAttention(const Narrowing& narrowing, const Explain& explain,
                                    HloModule& module, const PassOptions& options);

// Whether it ends a softmax that LowerAttention is likely to take, if it has many queries.
bool EndsAttention(Op dot);

struct AttentionStep {
  AttentionForm form;
  std::optional<EndedMask> mask;
  Precision precision;
};
// Nothing for any other op, and for a step that no kernel computes.
std::optional<AttentionStep> ReadAttentionStep(const HloInstruction& op);

}  // namespace kiln::gpu

#endif  // KILN_GPU_ATTENTION_STEP_H_
