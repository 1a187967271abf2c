// Finds attention, and lets a backend put its steps there.
#ifndef KILN_PASSES_ATTENTION_REPLACE_H_
#define KILN_PASSES_ATTENTION_REPLACE_H_

#include <functional>
#include <optional>
#include <string>

#include "kiln/pass.h"
#include "passes/attention/form.h"
#include "passes/explain.h"
#include "passes/key_masks.h"

namespace kiln {

// A softmax and the dots around it, as a computation. That takes in the views, conversions and
// scales of the keys and values, so that a cache is read where it lies.
struct FoundAttention {
  HloComputation* work;
  Ops arguments;
  AttentionForm form;
  std::optional<KeyMask> mask;
  // From the scores to it, if it is an argument.
  std::optional<Path> to_mask;

  // Adds the step kAttend, and gives its array. `settings` are more of its configuration.
  Op AddAttend(Builder& b, bool is_last, const Shape& shape, std::string_view settings = "") const;
  Op AddStep(Builder& b, std::string_view name, bool is_last, const Shape& shape,
             const Ops& working_arrays, const std::string& config) const;
};

// Adds the steps and gives their result, or else says with Unimplemented why plain ops stay.
using AddAttentionSteps = std::function<absl::StatusOr<Op>(Builder&, const FoundAttention&)>;

// Strict numerics keep the plain ops. `explain`, if set, is told how many it replaced, and why it
// left any other.
absl::StatusOr<bool> ReplaceAttention(HloModule& module, const AddAttentionSteps& add_steps,
                                      const Explain& explain, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_ATTENTION_REPLACE_H_
