#include "gpu/target.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "formats/names.h"
#include "ir/status.h"
#include "object/triple.h"

namespace kiln::gpu {
namespace {

// Older ones lack the tensor cores' instructions that contractions use.
constexpr int kArchitectures[] = {80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121};
// Kernels use nothing newer than this, so drivers from CUDA 11.8 on read their PTX.
constexpr int kNewestInPtx = 90;
constexpr char kPtxVersion[] = "+ptx78";

}  // namespace

absl::StatusOr<Target> FindTarget(std::string_view names) {
  object::RegisterLlvmTargets();
  const auto spelling = [](int architecture) { return Concat("sm_", architecture); };
  std::set<int> wanted;
  for (const std::string& name :
       std::vector<std::string>(absl::StrSplit(std::string(names), ','))) {
    const int* known = std::ranges::find(kArchitectures, name, spelling);
    if (known == std::end(kArchitectures))
      return InvalidArgument("--gpu: ", Excerpt(name), " is none of sm_",
                             absl::StrJoin(kArchitectures, ", sm_"));
    wanted.insert(*known);
  }
  return Target{{.triple = "nvptx64-nvidia-cuda",
                 .cpu = spelling(*wanted.begin() < kNewestInPtx ? kArchitectures[0] : kNewestInPtx),
                 .features = kPtxVersion,
                 .has_fma = true,
                 .has_f16_conversion = true,
                 .is_gpu = true},
                {wanted.begin(), wanted.end()}};
}

}  // namespace kiln::gpu
