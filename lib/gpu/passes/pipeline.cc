#include "gpu/passes/pipeline.h"

#include "buffers/normalize.h"
#include "gpu/passes/contractions.h"
#include "gpu/passes/fuse.h"
#include "gpu/passes/refusals.h"
#include "gpu/thresholds.h"
#include "ir/limits.h"
#include "passes/common.h"
#include "passes/expand/expand.h"
#include "passes/forget_steps.h"
#include "passes/long_reductions.h"
#include "passes/passes.h"

namespace kiln::gpu {
namespace {

absl::StatusOr<bool> LowerReductions(HloModule& module, const PassOptions& options) {
  return SplitLongReductions(module, options, [](const HloInstruction& reduce, int64_t stride) {
    // A region looks for the condition of a vmapped loop in one piece.
    if (reduce.IsRoot() && reduce.shape() == Shape(ElementType::kPred, {})) return kMaxArrayBytes;
    return stride <= kNearStride ? kLongestContiguous : kLongestStrided;
  });
}

}  // namespace

Pipeline Passes(const Narrowing& narrowing,
                const std::function<void(std::string_view)>& /*explain*/) {
  const auto pass = [](auto name, auto summary, auto needs, auto run) {
    return Pass{name, summary, run, "", needs};
  };
  return {
      kForgetSteps,
      pass("check-supported", "Refuses what a GPU cannot run", CheckSupported, nullptr),
      pass("lower-contractions", "Widens, splits and tiles dots and convolutions",
           CheckCanonicalForm, std::bind_front(LowerContractions, narrowing)),
      kSimplifyTuples,
      pass("lower-reductions", "Splits long reductions", CheckCanonicalForm, LowerReductions),
      kCse,
      pass("fuse", "Fuses producers into their consumers", CheckCanonicalForm, Fuse),
      kSimplifyTuples,
      pass("share-kernels", "Gives equal fusions one body", CheckPlannable, ShareFusionBodies),
      pass("check-kernels", "Refuses what no emitter handles", CheckPlannable, nullptr),
  };
}

}  // namespace kiln::gpu
