// NVIDIA's assembler, which is optional. It is looked for in PATH, and then in $CUDA_HOME/bin.
#ifndef KILN_SERVICE_GPU_PTXAS_H_
#define KILN_SERVICE_GPU_PTXAS_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "object/kernel.h"

namespace kiln {

// Assembles each image for each architecture. Returns notes on those that get no cubin.
absl::StatusOr<std::set<std::string>> AddCubins(const std::vector<int>& architectures,
                                                std::vector<object::DeviceImage>& images);

// Empty if there is none.
absl::StatusOr<std::string> PtxasVersion();

}  // namespace kiln

#endif  // KILN_SERVICE_GPU_PTXAS_H_
