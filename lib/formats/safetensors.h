// Reads safetensors files.
#ifndef KILN_FORMATS_SAFETENSORS_H_
#define KILN_FORMATS_SAFETENSORS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/literal.h"

namespace kiln {

using Tensors = std::map<std::string, Literal>;

// `path` is a safetensors file, or the index.json of a checkpoint in shards. The arrays refer to
// the mapped files. An error starts with `path`.
absl::StatusOr<Tensors> LoadSafetensors(const std::string& path);

// The paths, and then the shards of those that are indexes.
std::vector<std::string> WithShards(const std::vector<std::string>& paths);

}  // namespace kiln

#endif  // KILN_FORMATS_SAFETENSORS_H_
