// Links an artifact with lld, in this process.
#ifndef KILN_OBJECT_LINK_H_
#define KILN_OBJECT_LINK_H_

#include <string>

#include "absl/status/statusor.h"
#include "object/artifact.h"

namespace kiln::object {

// Both give the bytes of an ELF file, with a placeholder for the weights.

// A relocatable object whose only global definitions are the programs.
absl::StatusOr<std::string> LinkObject(const Artifact& artifact);
// The programs, the runtime and the support libraries.
absl::StatusOr<std::string> LinkSharedLibrary(const Artifact& artifact);

}  // namespace kiln::object

#endif  // KILN_OBJECT_LINK_H_
