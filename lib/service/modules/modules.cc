// The part of kiln/compiler.h that takes modules to modules and text.
#include <algorithm>

#include "buffers/memory_plan.h"
#include "formats/hlo_proto.h"
#include "formats/hlo_text.h"
#include "formats/stablehlo.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "ir/verifier.h"
#include "kiln/compiler.h"
#include "passes/pipeline.h"
#include "service/modules/freeze.h"
#include "service/modules/output_file.h"
#include "service/modules/step_log.h"

namespace kiln {
namespace {

constexpr std::string_view kDefaultPasses = "default", kHloPasses = "optimise";

absl::StatusOr<Pipeline> PipelineOf(const std::vector<std::string>& names) {
  const std::vector<Pass> all = AllPasses();
  Pipeline pipeline;
  for (const std::string& name : names) {
    if (name == kDefaultPasses || name == kHloPasses) {
      pipeline = Join(std::move(pipeline), name == kHloPasses ? HloPasses() : DefaultPipeline());
      continue;
    }
    auto pass = std::find_if(all.begin(), all.end(), [&](const Pass& p) { return p.name == name; });
    if (pass == all.end()) return InvalidArgument("there is no pass named '", name, "'");
    pipeline.push_back(*pass);
  }
  return pipeline;
}

}  // namespace

absl::StatusOr<std::string> PrintAsStableHlo(const HloModule& module) {
  KILN_RETURN_IF_ERROR(Verify(module));
  return ToStableHlo(module);
}

std::string PrintModule(const HloModule& module) { return ToHloText(module); }

absl::StatusOr<std::string> SerializeModule(const HloModule& module) {
  KILN_RETURN_IF_ERROR(Verify(module));
  return ToHloProto(module);
}

absl::Status SaveModule(const HloModule& module, const std::string& path) {
  KILN_ASSIGN_OR_RETURN(const std::string proto, SerializeModule(module));
  return WriteFile(path, kModuleOutput, proto);
}

std::vector<PassDescription> ListPasses() {
  std::vector<PassDescription> descriptions = {
      {kDefaultPasses, "All that a compilation runs"},
      {kHloPasses, "Those of them that come before the backend"}};
  for (const Pass& pass : AllPasses()) descriptions.push_back({pass.name, pass.summary});
  return descriptions;
}

absl::Status RunPasses(HloModule& module, const std::vector<std::string>& names,
                       const CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(const Pipeline pipeline, PipelineOf(names));
  KILN_RETURN_IF_ERROR(Verify(module));
  KILN_RETURN_IF_ERROR(FreezeWeights(module, options));
  StepLog log(options);
  log.DumpModule("input", module);
  KILN_RETURN_IF_ERROR(log.Run(pipeline, module, Machine{}));
  return log.Close();
}

absl::StatusOr<std::string> DescribeMemoryPlan(HloModule& module) {
  KILN_RETURN_IF_ERROR(Verify(module));
  KILN_ASSIGN_OR_RETURN(const MemoryPlan plan, PlanMemory(module));
  return ToString(module, plan);
}

}  // namespace kiln
