#ifndef KILN_CPU_PASSES_ATTENTION_H_
#define KILN_CPU_PASSES_ATTENTION_H_

#include "kiln/pass.h"
#include "passes/explain.h"

namespace kiln::cpu {

// ReplaceAttention, by the steps of cpu/routines/attention/form.h where those are quicker.
absl::StatusOr<bool> LowerAttention(HloModule& module, const Explain& explain,
                                    const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_ATTENTION_H_
