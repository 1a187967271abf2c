// Plans calls to handlers that are written for XLA's FFI.
#ifndef KILN_CPU_CALLS_FFI_H_
#define KILN_CPU_CALLS_FFI_H_

#include <optional>
#include <string>

#include "cpu/calls/custom_calls.h"

namespace kiln::cpu {

// The attributes are decoded here, and the program holds them as the handler reads them.
absl::StatusOr<Kernel> PlanFfiCall(const HloInstruction& call, const std::string& handler);

// Calls `function` as XLA does when a handler is registered, and says whether it gave its version.
// A function of another kind may crash. Nothing if this Kiln cannot ask.
std::optional<bool> AnswersAsHandler(void* function);

}  // namespace kiln::cpu

#endif  // KILN_CPU_CALLS_FFI_H_
