// The processor that code is generated for.
#ifndef KILN_CPU_TARGET_H_
#define KILN_CPU_TARGET_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "codegen/target.h"
#include "cpu/machine.h"

namespace kiln::cpu {

struct Target : codegen::Target {
  Machine machine;
};

// `cpus` has "native" or LLVM's names, each perhaps with "+amx" or "+dotprod", and commas between.
// An empty `triple` is the host's. The fastest comes first.
absl::StatusOr<std::vector<Target>> FindTargets(std::string_view triple, const std::string& cpus);

}  // namespace kiln::cpu

#endif  // KILN_CPU_TARGET_H_
