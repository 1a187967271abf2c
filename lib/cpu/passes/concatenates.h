#ifndef KILN_CPU_PASSES_CONCATENATES_H_
#define KILN_CPU_PASSES_CONCATENATES_H_

#include "kiln/pass.h"

namespace kiln::cpu {

// Writes a concatenate of very many operands as updates of a blank array, each with a run of them.
// One kernel for all would take quadratic time to compile, and equal runs share their code.
//
// Requires: cse does not run afterwards, as it would merge blank arrays and so cause copies.
absl::StatusOr<bool> SplitWideConcatenates(HloModule& module, const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_CONCATENATES_H_
