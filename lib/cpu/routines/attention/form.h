// The steps of attention, and how they see their computation.
//
// The step kAttend takes the computation's arguments. If one of them is a mask, the next operand is
// its Summary, the KeyEnds. Where the keys are cut into chunks, that step gives the sums of each,
// and kMerge takes those after the arguments.
#ifndef KILN_CPU_ROUTINES_ATTENTION_FORM_H_
#define KILN_CPU_ROUTINES_ATTENTION_FORM_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "cpu/routines/attention/softmax.h"

namespace kiln::cpu {

inline constexpr std::string_view kAttend = "attention", kMerge = "merge_attention";

// A *row* is one query's part of the result. The rows that have the same keys and values, as
// grouped heads and the positions of one head do, are a *group*.
struct Attention : Softmax {
  int64_t depth, width;
  // For each dimension of the result: how many groups lie along it, and how many rows of each.
  Dims groups, rows;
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
absl::StatusOr<Attention> ReadAttention(const HloComputation& computation);

struct AttentionStep {
  Attention attention;
  // From the scores to the mask, and the mask's dimension of keys.
  std::optional<Path> mask;
  int64_t mask_dim = 0;
};
// Nothing for any other op, and for a step whose arrays do not fit.
std::optional<AttentionStep> ReadAttentionStep(const HloInstruction& op);
inline bool IsAttentionStep(const HloInstruction& op) { return ReadAttentionStep(op).has_value(); }

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_ATTENTION_FORM_H_
