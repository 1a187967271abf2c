#ifndef KILN_CPU_PASSES_ATTENTION_H_
#define KILN_CPU_PASSES_ATTENTION_H_

#include <functional>
#include <string_view>

#include "kiln/pass.h"

namespace kiln::cpu {

// Replaces a softmax and the dots around it by the steps of cpu/routines/attention/form.h, where
// those are quicker. Their computation takes in the views, conversions and scales of the keys and
// values, so that a cache is read where it lies. Strict numerics keep the plain ops.
//
// `explain`, if set, is told how many it replaced, and why it left any other.
using Explain = std::function<void(std::string_view)>;
absl::StatusOr<bool> LowerAttention(HloModule& module, const Explain& explain,
                                    const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_ATTENTION_H_
