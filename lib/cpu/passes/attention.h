#ifndef KILN_CPU_PASSES_ATTENTION_H_
#define KILN_CPU_PASSES_ATTENTION_H_

#include <functional>
#include <string_view>

#include "kiln/pass.h"

namespace kiln::cpu {

// ReplaceAttention, by the steps of cpu/routines/attention/form.h where those are quicker.
using Explain = std::function<void(std::string_view)>;
absl::StatusOr<bool> LowerAttention(HloModule& module, const Explain& explain,
                                    const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_ATTENTION_H_
