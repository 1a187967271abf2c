// The files that a job reads, and so must not write.
#ifndef KILN_SERVICE_INPUTS_H_
#define KILN_SERVICE_INPUTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/options.h"

namespace kiln {

// Those that the options name, with the shards of checkpoints.
std::vector<std::string> FilesRead(const CompileOptions& options);

// Those, and a tool's operands. Refuses an operand that a dump could replace.
absl::StatusOr<std::vector<std::string>> InputsOfTool(const std::vector<std::string>& operands,
                                                      const CompileOptions& options);

}  // namespace kiln

#endif  // KILN_SERVICE_INPUTS_H_
