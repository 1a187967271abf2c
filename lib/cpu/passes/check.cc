#include "cpu/passes/check.h"

#include "passes/expand/expand.h"

namespace kiln::cpu {

absl::Status CheckLowered(const HloModule& module) { return CheckCanonicalForm(module); }

absl::Status CheckKernels(const HloModule& module) { return Verify(module); }

}  // namespace kiln::cpu
