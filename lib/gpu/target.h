// The GPUs that --gpu names.
#ifndef KILN_GPU_TARGET_H_
#define KILN_GPU_TARGET_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "codegen/target.h"

namespace kiln::gpu {

// One PTX serves all the architectures.
struct Target : codegen::Target {
  // In rising order, such as 90 for sm_90.
  std::vector<int> architectures;
};

// `names` is such as "sm_80,sm_90".
absl::StatusOr<Target> FindTarget(std::string_view names);

}  // namespace kiln::gpu

#endif  // KILN_GPU_TARGET_H_
