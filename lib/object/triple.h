// The hosts that objects can be written for.
#ifndef KILN_OBJECT_TRIPLE_H_
#define KILN_OBJECT_TRIPLE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln::object {

// Before LLVM makes or loads code for any processor.
void RegisterLlvmTargets();

// What --target names, as LLVM spells it. An empty name stands for this machine.
absl::StatusOr<std::string> FindTriple(std::string_view name);

}  // namespace kiln::object

#endif  // KILN_OBJECT_TRIPLE_H_
