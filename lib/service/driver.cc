#include "service/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "buffers/explain.h"
#include "buffers/planner.h"
#include "formats/names.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/pass_plugin.h"
#include "object/program_object.h"
#include "passes/common.h"
#include "service/cpu/backend.h"
#include "service/freeze.h"
#include "service/gpu/backend.h"
#include "service/narrowing.h"
#include "service/signature.h"

namespace kiln {
namespace {

// Adds the libraries' passes to `options.passes`, and leaves named only those that hold MLIR's.
absl::Status LoadPassPlugins(CompileOptions& options) {
  for (const std::string& path : std::exchange(options.pass_plugins, {})) {
    KILN_ASSIGN_OR_RETURN(const object::Extension library, object::LoadExtension(path));
    const bool is_mlirs = dlsym(library.handle, "mlirGetPassPluginInfo") != nullptr;
    if (is_mlirs) options.pass_plugins.push_back(std::filesystem::absolute(path));
    const auto* plugin = static_cast<const PassPlugin*>(dlsym(library.handle, "kiln_pass_plugin"));
    if (plugin == nullptr && is_mlirs) continue;
    if (plugin == nullptr)
      return InvalidArgument(path,
                             " has no passes: it lacks KILN_PASS_PLUGIN and mlirGetPassPluginInfo");
    if (plugin->interface_digest != InterfaceDigest())
      return InvalidArgument(path, " was built for another version of Kiln; build it again");
    plugin->add(options.passes);
  }
  for (const auto& [name, place] : options.places) {
    const auto pass = std::ranges::find(options.passes, name, &Pass::name);
    if (pass == options.passes.end())
      return InvalidArgument("there is no pass of your own named ", Excerpt(name), " to place");
    pass->place = place;
  }
  return absl::OkStatus();
}

const Step* Find(const Step& whole, const std::string& name) {
  for (const Step* step : NamedSteps(whole)) {
    if (step->pass.name == name) return step;
  }
  return nullptr;
}

}  // namespace

absl::Status Driver::Start() {
  KILN_RETURN_IF_ERROR(log_.status());
  KILN_RETURN_IF_ERROR(LoadPassPlugins(options_));
  if (options_.backend == nullptr) {
    own_backend_ = options_.gpu.empty() ? NewCpuBackend() : NewGpuBackend();
    options_.backend = own_backend_.get();
  }
  KILN_ASSIGN_OR_RETURN(targets_, options_.backend->Start(options_));
  KILN_ASSIGN_OR_RETURN(const Narrowing narrowing, NarrowingOf(options_));
  KILN_ASSIGN_OR_RETURN(pipeline_,
                        WholePipeline(options_.backend->Passes(), options_.passes, narrowing));
  return absl::OkStatus();
}

absl::Status Driver::RunPasses(HloModule& module, const std::vector<std::string>& names) {
  Pipeline steps;
  for (const std::string& name : names) {
    const bool is_cut = name == "default" && options_.run_backend_only;
    const Step* step = Find(*pipeline_, is_cut ? "backend" : name);
    if (step == nullptr) return InvalidArgument("there is no pass named '", name, "'");
    steps.push_back(*step);
    for (const Pass& pass : options_.passes) {
      if (is_cut && options_.note && Find(*step, pass.name) == nullptr)
        options_.note(
            Concat("the pass ", pass.name, " is left out, with the others before the backend"));
    }
  }
  KILN_RETURN_IF_ERROR(FreezeWeights(module, options_));
  log_.DumpModule("input", module);
  const auto after_pass = [&](std::string_view name, bool changed) {
    log_.Finished(name);
    log_.Report(Concat("optimising, after ", name));
    if (changed) log_.DumpModule(name, module);
  };
  const PassRunner runner = {{options_.strict_numerics, options_.memory_limit >= 0},
                             options_.verify_each_pass,
                             after_pass};
  return runner.Run(steps, module);
}

// Kernels and tables need memory beside the arena.
absl::StatusOr<int64_t> Driver::ScratchBytes(const HloModule& module, const MemoryPlan& plan) {
  int64_t most = 0;
  for (size_t target = 0; target < targets_.size(); ++target) {
    KILN_ASSIGN_OR_RETURN(const object::KernelLibrary kernels,
                          options_.backend->Kernels(module, plan, {target, /*sizes_only=*/true}));
    object::Weights unused;
    most = std::max(most, object::ScratchBytes(SignatureOf(module),
                                               object::BuildThunks(module, plan, kernels, unused)));
  }
  return most;
}

absl::StatusOr<MemoryPlan> Driver::Plan(HloModule& module) {
  log_.Report("planning memory");
  const int64_t limit = options_.memory_limit;
  // A limit takes the module to the emitters, whichever passes it has had.
  const Pass& last = pipeline_->steps.back().steps.back().pass;
  if (limit >= 0 && !last.run && last.needs) KILN_RETURN_IF_ERROR(last.needs(module));
  KILN_ASSIGN_OR_RETURN(MemoryPlan plan, PlanMemory(module));
  for (bool gave_up = false; limit >= 0;) {
    KILN_ASSIGN_OR_RETURN(const int64_t needed, ScratchBytes(module, plan));
    if (needed <= limit) break;
    if (gave_up) {
      return absl::ResourceExhaustedError(
          Concat("the program needs ", needed, " bytes of scratch, over the limit of ", limit,
                 ", even with cheap values recomputed\n", ExplainAsText(module, plan)));
    }
    const int64_t room = plan.arena_bytes - (needed - limit);
    KILN_ASSIGN_OR_RETURN(plan, FitMemory(module, std::move(plan), room));
    gave_up = plan.arena_bytes > room;
  }
  log_.Finished("plan-memory");
  log_.DumpModule("plan-memory", module);
  return plan;
}

absl::Status Driver::Emit(const HloModule& module, const MemoryPlan& plan, std::string name,
                          object::KernelRequest request, object::Artifact& artifact) {
  object::Program program = {std::move(name), SignatureOf(module),
                             !options_.strict_numerics && !module.keeps_denormals()};
  if (log_.dumps() && !request.dump) request.dump = std::bind_front(&StepLog::Dump, &log_);
  request.progress = [&](int64_t done, int64_t total) {
    log_.Report(Concat("compiling kernels, ", done, " of ", total));
  };
  for (request.target = 0; request.target < targets_.size(); ++request.target) {
    log_.Report("compiling kernels");
    request.first_kernel = kernel_count_;
    request.first_object = object_count_;
    KILN_ASSIGN_OR_RETURN(const object::KernelLibrary kernels,
                          options_.backend->Kernels(module, plan, request));
    program.tables.push_back(object::BuildThunks(module, plan, kernels, artifact.weights));
    kernel_count_ += kernels.distinct_kernels;
    object_count_ += kernels.device ? kernels.device->images.size() : kernels.objects.size();
    artifact.kernel_objects = Join(std::move(artifact.kernel_objects), kernels.objects);
    log_.Finished("kernels");
  }
  artifact.programs.push_back(std::move(program));
  return absl::OkStatus();
}

absl::Status Driver::Finish(Outputs& outputs) {
  KILN_RETURN_IF_ERROR(log_.Close());
  return options_.backend->Finish(outputs);
}

}  // namespace kiln
