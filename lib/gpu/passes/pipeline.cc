#include "gpu/passes/pipeline.h"

#include "analysis/call_graph.h"
#include "buffers/normalize.h"
#include "gpu/attention/step.h"
#include "gpu/passes/contractions.h"
#include "gpu/passes/ffts.h"
#include "gpu/passes/fuse.h"
#include "gpu/passes/matrices/lower.h"
#include "gpu/passes/refusals.h"
#include "gpu/thresholds.h"
#include "ir/check.h"
#include "ir/limits.h"
#include "passes/attention/skip_keys.h"
#include "passes/common.h"
#include "passes/counts.h"
#include "passes/expand/expand.h"
#include "passes/forget_steps.h"
#include "passes/fusion/hazards.h"
#include "passes/long_reductions.h"
#include "passes/parallel_scans.h"
#include "passes/passes.h"

namespace kiln::gpu {
namespace {

absl::StatusOr<bool> LowerReductions(HloModule& module, const PassOptions& options) {
  // A region looks for the condition of a vmapped loop in one piece.
  InstructionSet conditions;
  for (const HloComputation* computation : ControlFlowComputations(module)) {
    for (const HloInstruction* op : computation->PostOrder()) {
      if (op->is(Opcode::kWhile)) conditions.insert(op->callee(1)->root());
    }
  }
  return SplitLongReductions(module, options, [&](const HloInstruction& reduce, int64_t stride) {
    if (conditions.contains(&reduce) && reduce.operand(0)->shape().rank() == 1)
      return kMaxArrayBytes;
    return stride <= kNearStride ? kLongestContiguous : kLongestStrided;
  });
}

// Integers are added by atomics, where floats would be sorted.
absl::StatusOr<bool> LowerCounts(HloModule& module, const PassOptions& options) {
  return ApplyRules({{Opcode::kScatter, std::bind_front(CountInIntegers, 0)}}, Computations(module),
                    options);
}

bool HasOnlyPlainOps(const HloModule& module) {
  const auto is_plain = [](const HloInstruction* op) {
    return !op->is(Opcode::kFft) && !op->is(Opcode::kCholesky) &&
           !op->is(Opcode::kTriangularSolve) && (!op->is(Opcode::kCustomCall) || IsCheck(*op));
  };
  return std::ranges::all_of(Computations(module), [&](const HloComputation* computation) {
    return std::ranges::all_of(computation->PostOrder(), is_plain);
  });
}

}  // namespace

Pipeline Passes(const Narrowing& narrowing, const Explain& explain) {
  const auto pass = [](auto name, auto summary, auto needs, auto run) {
    return Pass{name, summary, run, "", needs};
  };
  Step algorithms =
      Group("", "",
            {pass("lower-ffts", "Writes FFTs as small dots", CheckCanonicalForm, LowerFfts),
             pass("lower-linear-algebra", "Writes factorisations and solves as loops",
                  CheckCanonicalForm, LowerLinearAlgebra),
             ExpandAgain()});
  algorithms.is_needless = HasOnlyPlainOps;
  return {
      Pass{"block-scans", "Makes cumulative ops linear and parallel", BlockScansInParallel,
           kInsteadOfCommon},
      Pass{"skip-masked-keys", "Leaves out what a known mask rules out, unless one kernel will",
           std::bind_front(SkipOtherMaskedKeys, EndsAttention), kInsteadOfCommon},
      kForgetSteps,
      algorithms,
      pass("refuse-unsupported", "Refuses what a GPU cannot run", nullptr, RefuseUnsupported),
      pass("lower-attention", "Makes one op of a softmax and the dots around it",
           CheckCanonicalForm, std::bind_front(LowerAttention, narrowing, explain)),
      pass("lower-contractions", "Widens, splits and tiles dots and convolutions",
           CheckCanonicalForm, std::bind_front(LowerContractions, narrowing)),
      kSimplifyTuples,
      pass("lower-reductions", "Splits long reductions", CheckCanonicalForm, LowerReductions),
      pass("lower-counts", "Counts a histogram in integers", CheckCanonicalForm, LowerCounts),
      kCse,
      pass("fuse", "Fuses producers into their consumers", CheckCanonicalForm, Fuse),
      kSimplifyTuples,
      pass("share-kernels", "Gives equal fusions one body", CheckPlannable, ShareFusionBodies),
      pass("check-kernels", "Refuses what no emitter handles", CheckPlannable, nullptr),
  };
}

}  // namespace kiln::gpu
