#include "cpu/passes/pipeline.h"

#include "cpu/passes/check.h"
#include "cpu/passes/concatenates.h"
#include "cpu/passes/ffts.h"
#include "cpu/passes/fuse.h"
#include "cpu/passes/lower.h"
#include "cpu/passes/matrices/lower.h"
#include "passes/common.h"
#include "passes/expand/expand.h"
#include "passes/forget_steps.h"
#include "passes/passes.h"

namespace kiln::cpu {

Pipeline Passes(const Machine& machine, const Narrowing& narrowing, const Explain& explain) {
  using std::placeholders::_1, std::placeholders::_2;
  const auto pass = [](auto name, auto summary, auto needs, auto run) {
    return Pass{name, summary, run, "", needs};
  };
  const auto lowered = std::bind(CheckLowered, _1, machine),
             kernels = std::bind(CheckKernels, _1, machine);
  return {
      kForgetSteps,
      pass("lower-linear-algebra", "Gives factorisations and solves to generated algorithms",
           CheckCanonicalForm, std::bind(LowerLinearAlgebra, _1, machine, _2)),
      pass("lower-ffts", "Writes FFTs as steps along one dimension", CheckCanonicalForm, LowerFfts),
      pass("lower-attention", "Makes one op of a softmax and the dots around it",
           CheckCanonicalForm, std::bind(LowerAttention, _1, explain, _2)),
      pass("lower-contractions", "Widens, orients and pads dots and convolutions",
           CheckCanonicalForm, std::bind(LowerContractions, _1, machine, narrowing, _2)),
      pass("pack-weights", "Stores constant weights in panels", lowered, PackWeights),
      kSimplifyTuples,
      pass("lower-reductions", "Splits long reductions", lowered, LowerReductions),
      pass("lower-sorts", "Shares long sorts, and selects where few places are read", lowered,
           LowerSorts),
      pass("lower-updates", "Reshapes updates for speed and threads", lowered, LowerLargeUpdates),
      kCse,
      pass("split-concatenates", "Writes a very wide concatenate as updates", lowered,
           SplitWideConcatenates),
      pass("fuse", "Fuses producers into their consumers", lowered, std::bind(Fuse, _1, machine)),
      pass("choose-layouts", "Stores a long dimension after short ones", kernels,
           std::bind(ChooseLayouts, _1, machine)),
      kSimplifyTuples,
      pass("fuse-rows", "Joins kernels that work on the same rows", kernels,
           std::bind(FuseRows, _1, machine)),
      pass("declare-overwrites", "Finds the operands that kernels may overwrite", kernels,
           DeclareOverwrites),
      pass("use-dense-arrays", "Spares the copies of dense arguments and results", kernels,
           UseDenseArrays),
      pass("share-kernels", "Gives equal fusions one body", kernels, ShareFusionBodies),
      pass("check-kernels", "Refuses what no emitter handles", kernels, nullptr),
  };
}

}  // namespace kiln::cpu
