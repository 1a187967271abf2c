// Takes the place of ffi.cc where jaxlib's headers are missing.
#include "cpu/calls/ffi.h"
#include "ir/status.h"

namespace kiln::cpu {

absl::StatusOr<Kernel> PlanFfiCall(const HloInstruction&, const std::string&) {
  return Unimplemented(
      "this Kiln was built without XLA's FFI; install jaxlib 0.10 or later, or set "
      "KILN_XLA_FFI_INCLUDE_DIR, and build it again");
}

std::optional<bool> AnswersAsHandler(void*) { return std::nullopt; }

}  // namespace kiln::cpu
