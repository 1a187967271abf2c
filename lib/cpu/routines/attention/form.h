// The steps of attention, and how they see their computation.
//
// Where the keys are cut into chunks, the step kAttend gives the sums of each, and kMerge takes
// those after the arguments.
#ifndef KILN_CPU_ROUTINES_ATTENTION_FORM_H_
#define KILN_CPU_ROUTINES_ATTENTION_FORM_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "passes/attention/form.h"

namespace kiln::cpu {

inline constexpr std::string_view kMerge = "merge_attention";

struct Attention : AttentionForm {
  // Whether the keys and the values are stored in fewer than 32 bits.
  bool is_narrow = false;

  // Whether it has so few rows that the keys and values are read where they lie.
  bool is_direct() const;
  // The most pieces that a group's keys are cut into.
  int64_t MostChunks() const;
  // For each chunk, group and row: the weighted values, then the largest score and the weights'
  // sum.
  Shape SumsShape() const;
};

// Unimplemented, with the reason, if no kernel computes it.
absl::StatusOr<Attention> FitAttention(const AttentionForm& form);

struct AttentionStep {
  Attention attention;
  std::optional<EndedMask> mask;
};
// Nothing for any other op, and for a step whose arrays do not fit.
std::optional<AttentionStep> ReadAttentionStep(const HloInstruction& op);
inline bool IsAttentionStep(const HloInstruction& op) { return ReadAttentionStep(op).has_value(); }

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_ATTENTION_FORM_H_
