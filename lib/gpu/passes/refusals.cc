#include "gpu/passes/refusals.h"

#include "absl/strings/escaping.h"
#include "ir/check.h"
#include "ir/sizes/interface.h"
#include "ir/status.h"
#include "passes/expand/expand.h"

namespace kiln::gpu {
namespace {

absl::Status RefuseCall(const HloInstruction& call) {
  const std::string target = absl::CEscape(call.attrs<CustomCallAttrs>().target);
  const auto refuse = [](const std::string& what, std::string_view advice) {
    return Unimplemented(what, " is not supported on a GPU; ", advice);
  };
  if (target.starts_with("lapack_")) {
    return refuse(Concat("the LAPACK call \"", target, "\""),
                  "compile this part of the program for the CPU");
  }
  if (target == "kiln.rng_state") {
    return refuse("the state of the rng op",
                  "pass a key as an argument, as jax.random and rng-bit-generator do");
  }
  if (target == kSparseProduct)
    return refuse("the CPU's sparse product", "write it as a gather and a segment sum");
  if (target.starts_with("kiln.")) {
    return refuse(Concat("the custom call \"", target, "\""),
                  "compile the module as it was before it was lowered for a CPU");
  }
  return refuse(Concat("the custom call \"", target, "\""),
                "it runs on the host, so call it before or after the program");
}

absl::Status RefuseSizes() {
  return Unimplemented(
      "a symbolic shape is not supported on a GPU; fix each size with --size, and pad "
      "its arguments to them");
}

}  // namespace

absl::StatusOr<bool> RefuseUnsupported(HloModule& module, const PassOptions&) {
  for (const HloComputation* computation : Computations(module)) {
    for (const HloInstruction* op : computation->PostOrder()) {
      if (op->is(Opcode::kCustomCall) && !IsCheck(*op))
        return At(*op, SpreadsOrCompacts(*op) ? RefuseSizes() : RefuseCall(*op));
    }
  }
  if (module.symbolic_shapes().symbols.empty()) return false;
  return At(*module.entry()->parameters().back(), RefuseSizes());
}

}  // namespace kiln::gpu
