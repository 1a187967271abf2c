// The part of kiln/compiler.h that takes modules to modules and text.
#include "formats/hlo_proto.h"
#include "formats/hlo_text.h"
#include "formats/stablehlo.h"
#include "ir/status.h"
#include "kiln/compiler.h"
#include "service/driver.h"
#include "service/output_file.h"

namespace kiln {
namespace {

// Runs the passes, and plans memory if there is a `plan` to fill.
absl::Status Drive(HloModule& module, const std::vector<std::string>& passes,
                   const CompileOptions& options, MemoryPlan* plan) {
  KILN_RETURN_IF_ERROR(Verify(module));
  Driver driver(options);
  KILN_RETURN_IF_ERROR(driver.Start());
  KILN_RETURN_IF_ERROR(driver.RunPasses(module, passes));
  if (plan != nullptr) {
    KILN_ASSIGN_OR_RETURN(*plan, driver.Plan(module));
  }
  Outputs outputs;
  KILN_RETURN_IF_ERROR(driver.Finish(outputs));
  return outputs.Commit();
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
  static Driver driver({.cpu = "generic"});
  static const bool started = driver.Start().ok();
  KILN_CHECK(started);
  std::vector<PassDescription> descriptions;
  for (const Step* step : NamedSteps(driver.pipeline()))
    descriptions.push_back({step->pass.name, step->pass.summary});
  return descriptions;
}

absl::Status RunPasses(HloModule& module, const std::vector<std::string>& names,
                       const CompileOptions& options) {
  return Drive(module, names, options, nullptr);
}

absl::StatusOr<MemoryPlan> PlanMemory(HloModule& module, const CompileOptions& options,
                                      const std::vector<std::string>& passes) {
  MemoryPlan plan;
  KILN_RETURN_IF_ERROR(Drive(module, passes, options, &plan));
  return plan;
}

absl::StatusOr<std::string> DescribeMemoryPlan(HloModule& module, const CompileOptions& options,
                                               const std::vector<std::string>& passes) {
  KILN_ASSIGN_OR_RETURN(const MemoryPlan plan, PlanMemory(module, options, passes));
  return ToString(module, plan);
}

}  // namespace kiln
