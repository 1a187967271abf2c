#include "service/cpu/backend.h"

#include "codegen/code/user_passes.h"
#include "cpu/kernels.h"
#include "cpu/passes/pipeline.h"
#include "cpu/plugins/onednn.h"
#include "formats/names.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "passes/expand/expand.h"
#include "service/cpu/tuning.h"
#include "service/narrowing.h"

namespace kiln {
namespace {

// Those that the options name, and oneDNN if they may use it. Each of `needed` must be among them.
absl::StatusOr<std::vector<cpu::Plugin>> LoadPlugins(const CompileOptions& options,
                                                     std::set<std::string> needed) {
  if (!options.library.empty()) needed.insert(options.library);
  std::vector<cpu::Plugin> plugins;
  for (const std::string& path : options.plugins) {
    KILN_ASSIGN_OR_RETURN(const cpu::Plugin plugin, cpu::Plugin::Load(path));
    plugins.push_back(plugin);
  }
  if (cpu::OneDnnPlugin() != nullptr && (options.autotune || needed.contains("onednn")))
    plugins.emplace_back(*cpu::OneDnnPlugin());

  std::set<std::string> names;
  for (const cpu::Plugin& plugin : plugins) {
    if (!names.insert(plugin.name()).second)
      return InvalidArgument("two plug-ins are called ", plugin.name());
    needed.erase(plugin.name());
  }
  if (needed.contains("onednn") || (options.autotune && plugins.empty()))
    return Unimplemented(
        "this Kiln was built without oneDNN; install libdnnl-dev and build it again");
  if (!needed.empty())
    return InvalidArgument("the library ", Excerpt(*needed.begin()),
                           " is neither onednn nor a plug-in that is given");
  return plugins;
}

class CpuBackend final : public NativeBackend {
 public:
  explicit CpuBackend(cpu::Judge judge) : offer_{.judge = std::move(judge)} {}

  absl::StatusOr<std::vector<codegen::Target>> Start(const CompileOptions& options) override {
    KILN_ASSIGN_OR_RETURN(targets_, cpu::FindTargets(options.target, options.cpu));
    KILN_ASSIGN_OR_RETURN(narrowing_, NarrowingOf(options));
    KILN_ASSIGN_OR_RETURN(calls_, cpu::CallTargets::Open(options.custom_calls, options.link));
    KILN_ASSIGN_OR_RETURN(
        mlir_passes_,
        codegen::LoadUserPasses(options.pass_plugins, options.pass_pipeline, options.mlir_hook));
    KILN_RETURN_IF_ERROR(tuning_.emplace(options, targets_[0]).Read());
    KILN_ASSIGN_OR_RETURN(offer_.plugins, LoadPlugins(options, tuning_->Winners()));
    if (!offer_.judge) offer_.judge = std::bind_front(&Tuning::Choose, &*tuning_);
    // A plug-in's code must run on every target, so it is made for the least.
    offer_.target = targets_.back();
    offer_.keeps_coded_products = narrowing_.codes.has_value();
    offer_.strict_numerics = options.strict_numerics;
    explain_ = options.explain.empty() ? nullptr : options.note;
    return std::vector<codegen::Target>(targets_.begin(), targets_.end());
  }

  // Fusions are made for the best target. The others spell out the instructions that they lack.
  Pipeline Passes() override {
    const auto offer = [this](HloModule& module, const PassOptions&) {
      return cpu::OfferToPlugins(module, offer_, calls_);
    };
    return Join(Pipeline{Pass{"plugins", "Lets plug-ins claim ops", offer, "", CheckCanonicalForm}},
                cpu::Passes(targets_[0].machine, narrowing_, explain_));
  }

  absl::StatusOr<object::KernelLibrary> Kernels(const HloModule& module, const MemoryPlan& plan,
                                                const object::KernelRequest& request) override {
    return cpu::CompileKernels(module, plan, request, targets_[request.target], calls_,
                               mlir_passes_);
  }

  absl::Status Finish(Outputs& outputs) override { return tuning_->Write(outputs); }

 private:
  std::vector<cpu::Target> targets_;
  Narrowing narrowing_;
  cpu::CallTargets calls_;
  codegen::UserPasses mlir_passes_;
  std::optional<Tuning> tuning_;
  cpu::Offer offer_;
  Explain explain_;
};

}  // namespace

std::unique_ptr<NativeBackend> NewCpuBackend(cpu::Judge judge) {
  return std::make_unique<CpuBackend>(std::move(judge));
}

absl::StatusOr<std::string> DescribeCpus(const CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(const std::vector<cpu::Target> targets,
                        cpu::FindTargets(options.target, options.cpu));
  std::string text;
  for (const cpu::Target& target : targets) {
    text += Concat(target.triple, " ", target.cpu, " ", target.features, " ",
                   target.machine.l1_bytes, " ", target.machine.l2_bytes, "\n");
  }
  return text;
}

}  // namespace kiln
