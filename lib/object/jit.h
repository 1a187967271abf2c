// Loads a program into this process with ORC.
#ifndef KILN_OBJECT_JIT_H_
#define KILN_OBJECT_JIT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "object/artifact.h"

namespace kiln::object {

// The artifact has one program and one target. The pointer keeps its code and weights alive.
absl::StatusOr<std::shared_ptr<const kiln_program>> LoadIntoProcess(const Artifact& artifact);

}  // namespace kiln::object

#endif  // KILN_OBJECT_JIT_H_
