// Takes modules through the driver, to an artifact that is ready to link or load.
#ifndef KILN_SERVICE_COMPILATION_H_
#define KILN_SERVICE_COMPILATION_H_

#include <vector>

#include "absl/status/statusor.h"
#include "kiln/compiler.h"
#include "object/artifact.h"
#include "service/output_file.h"

namespace kiln {

// Refuses a target whose code this process could not load.
absl::Status CheckHostArchitecture(const codegen::Target& target);

absl::Status CheckNames(const std::vector<EntryPoint>& entries, const CompileOptions& options);

// Works on copies of the modules. The page and the backend's files join `outputs`, which the caller
// commits; without those, they are written at once. `request` is as for Driver::Emit.
absl::StatusOr<object::Artifact> BuildArtifact(const std::vector<EntryPoint>& entries,
                                               const CompileOptions& options,
                                               Outputs* outputs = nullptr,
                                               const object::KernelRequest& request = {});

}  // namespace kiln

#endif  // KILN_SERVICE_COMPILATION_H_
