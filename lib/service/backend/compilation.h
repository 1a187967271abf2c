// The whole line, from modules to an artifact that is ready to link or load.
#ifndef KILN_SERVICE_BACKEND_COMPILATION_H_
#define KILN_SERVICE_BACKEND_COMPILATION_H_

#include <vector>

#include "absl/status/statusor.h"
#include "cpu/object/artifact.h"
#include "cpu/plugins/offer.h"
#include "kiln/compiler.h"
#include "service/modules/output_file.h"

namespace kiln {

// The processors that the options name, the fastest first.
absl::StatusOr<std::vector<cpu::Target>> ChooseTargets(const CompileOptions& options);
// Refuses a target whose code this process could not load.
absl::Status CheckHostArchitecture(const cpu::Target& target);

absl::Status CheckNames(const std::vector<EntryPoint>& entries, const CompileOptions& options);

// For the compilations that Kiln starts for ends of its own.
struct Overrides {
  // If set, it decides on plug-ins' claims.
  cpu::Judge judge;
  // If set, all kernels go into one object, and it gets their text under file names.
  std::function<void(std::string_view name, std::string_view text)> dump;
  // If set, the page and the record of choices join these files, which the caller commits.
  Outputs* outputs = nullptr;
};

// Works on copies of the modules.
absl::StatusOr<cpu::Artifact> BuildArtifact(const std::vector<EntryPoint>& entries,
                                            const CompileOptions& options,
                                            const Overrides& overrides = {});

}  // namespace kiln

#endif  // KILN_SERVICE_BACKEND_COMPILATION_H_
