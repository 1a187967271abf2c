#include "service/backend/compilation.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "buffers/explain.h"
#include "buffers/memory_plan.h"
#include "cpu/code/user_passes.h"
#include "cpu/kernels.h"
#include "cpu/object/cpu_features.h"
#include "cpu/object/program_object.h"
#include "formats/names.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "ir/verifier.h"
#include "passes/expand/expand.h"
#include "passes/pipeline.h"
#include "service/backend/plugins.h"
#include "service/backend/tuning.h"
#include "service/modules/freeze.h"
#include "service/modules/signature.h"
#include "service/modules/step_log.h"

namespace kiln {
namespace {

bool HasOnlyWordCharacters(const std::string& name) {
  return std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

class ArtifactBuilder {
 public:
  ArtifactBuilder(const CompileOptions& options, const Overrides& overrides,
                  std::vector<cpu::Target> targets)
      : options_(options),
        overrides_(overrides),
        log_(options),
        tuning_(options),
        artifact_{.name = options.name,
                  .targets = std::move(targets),
                  .weights_path = options.external_weights} {}

  absl::StatusOr<cpu::Artifact> Build(const std::vector<EntryPoint>& entries) && {
    absl::Status status = LoadExtensions();
    for (const EntryPoint& entry : entries) {
      if (status.ok()) status = entry.name.empty() ? Add(entry) : InContext(entry.name, Add(entry));
    }
    status.Update(log_.Close());
    if (!status.ok()) return status;
    KILN_RETURN_IF_ERROR(artifact_.Needs().CheckUnambiguous());
    KILN_RETURN_IF_ERROR(tuning_.Write(outputs_));
    KILN_RETURN_IF_ERROR(own_outputs_.Commit());
    log_.Report("linking");
    return std::move(artifact_);
  }

 private:
  absl::Status LoadExtensions() {
    KILN_ASSIGN_OR_RETURN(calls_, cpu::CallTargets::Open(options_.custom_calls, options_.link));
    KILN_ASSIGN_OR_RETURN(user_passes_, cpu::LoadUserPasses(options_));
    KILN_RETURN_IF_ERROR(tuning_.Read());
    KILN_ASSIGN_OR_RETURN(plugins_, LoadPlugins(options_, tuning_.Winners()));
    return absl::OkStatus();
  }

  absl::Status Add(const EntryPoint& entry) {
    KILN_RETURN_IF_ERROR(Verify(*entry.module));
    const std::unique_ptr<HloModule> module = entry.module->Clone();
    KILN_RETURN_IF_ERROR(FreezeWeights(*module, options_));
    log_.DumpModule("input", *module);
    KILN_RETURN_IF_ERROR(RunPasses(*module));

    log_.Report("planning memory");
    KILN_ASSIGN_OR_RETURN(MemoryPlan plan, PlanMemory(*module));
    log_.Finished("plan-memory");
    cpu::Program program = {entry.name.empty() ? options_.name : options_.name + "_" + entry.name,
                            SignatureOf(*module),
                            !options_.strict_numerics && !module->keeps_denormals()};
    KILN_RETURN_IF_ERROR(FitLimit(*module, program.signature, plan));
    KILN_RETURN_IF_ERROR(Explain(entry, *module, plan));

    for (const cpu::Target& target : artifact_.targets) {
      KILN_ASSIGN_OR_RETURN(cpu::KernelLibrary kernels, Kernels(*module, plan, target));
      KILN_ASSIGN_OR_RETURN(program.tables.emplace_back(),
                            cpu::BuildThunks(*module, plan, kernels, calls_, artifact_.weights));
      kernel_count_ += kernels.distinct_kernels;
      artifact_.kernel_objects = Join(std::move(artifact_.kernel_objects), kernels.objects);
      log_.Finished("kernels");
    }
    artifact_.programs.push_back(std::move(program));
    return absl::OkStatus();
  }

  // One set of fusions and one memory plan serve all targets, and are made for the best.
  absl::Status RunPasses(HloModule& module) {
    Pipeline first;
    if (!options_.run_backend_only) {
      first = HloPasses();
    } else if (!CheckCanonicalForm(module, {}).ok()) {
      first = CanonicalizingPasses();
    }
    if (!plugins_.empty()) {
      first.push_back(
          {"plugins", "", [&](HloModule&, const PassOptions&) { return Offer(module); }});
    }
    Machine machine = artifact_.targets[0].machine;
    for (const cpu::Target& target : artifact_.targets) {
      machine.multiplies_bytes &= target.machine.multiplies_bytes;
      machine.multiplies_bf16 &= target.machine.multiplies_bf16;
    }
    return log_.Run(Join(std::move(first), BackendPasses()), module, machine);
  }

  // A plug-in's code must run on every target, so it is made for the least.
  absl::StatusOr<bool> Offer(HloModule& module) {
    KILN_RETURN_IF_ERROR(CheckCanonicalForm(module, {}).status());
    const cpu::Judge judge =
        overrides_.judge ? overrides_.judge : std::bind_front(&Tuning::Choose, &tuning_);
    KILN_RETURN_IF_ERROR(cpu::OfferToPlugins(
        module, {plugins_, judge, artifact_.targets.back(), options_.strict_numerics}, calls_));
    return true;
  }

  // What kernels and tables need beside the arena is known only once they are made.
  absl::Status FitLimit(HloModule& module, const Signature& signature, MemoryPlan& plan) {
    const int64_t limit = options_.memory_limit;
    for (bool gave_up = false; limit >= 0;) {
      int64_t needed = 0;
      for (const cpu::Target& target : artifact_.targets) {
        cpu::Weights unused;
        KILN_ASSIGN_OR_RETURN(const cpu::KernelLibrary kernels, Kernels(module, plan, target));
        KILN_ASSIGN_OR_RETURN(const auto table,
                              cpu::BuildThunks(module, plan, kernels, calls_, unused));
        needed = std::max(needed, cpu::ScratchBytes(signature, table));
      }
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
    return absl::OkStatus();
  }

  absl::Status Explain(const EntryPoint& entry, const HloModule& module, const MemoryPlan& plan) {
    if (log_.dumps())
      log_.Dump(Concat(entry.name, entry.name.empty() ? "" : ".", "memory-plan.txt"),
                ToString(module, plan));
    log_.DumpModule("plan-memory", module);
    if (options_.explain.empty()) return absl::OkStatus();
    std::filesystem::path page = options_.explain;
    if (!entry.name.empty()) page.replace_extension(entry.name + page.extension().string());
    if (options_.note) {
      options_.note(std::string(absl::StripTrailingAsciiWhitespace(ExplainAsText(module, plan))));
    }
    return outputs_.Add(page, kPageOutput, ExplainAsHtml(module, plan));
  }

  absl::StatusOr<cpu::KernelLibrary> Kernels(const HloModule& module, const MemoryPlan& plan,
                                             const cpu::Target& target) {
    cpu::KernelOptions options = {target,
                                  kernel_count_,
                                  std::ssize(artifact_.kernel_objects),
                                  user_passes_,
                                  overrides_.dump != nullptr,
                                  overrides_.dump};
    if (log_.dumps() && !options.dump) {
      options.dump = [&](std::string_view name, std::string_view text) { log_.Dump(name, text); };
    }
    options.progress = [&](int64_t done, int64_t total) {
      log_.Report(Concat("compiling kernels, ", done, " of ", total));
    };
    log_.Report("compiling kernels");
    return cpu::CompileKernels(module, plan, options);
  }

  const CompileOptions& options_;
  const Overrides& overrides_;
  Outputs own_outputs_;
  Outputs& outputs_ = overrides_.outputs != nullptr ? *overrides_.outputs : own_outputs_;
  StepLog log_;
  Tuning tuning_;
  cpu::CallTargets calls_;
  std::vector<cpu::Plugin> plugins_;
  MlirHook user_passes_;
  cpu::Artifact artifact_;
  int64_t kernel_count_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<cpu::Target>> ChooseTargets(const CompileOptions& options) {
  std::vector<cpu::Target> targets;
  for (const std::string& name : std::set<std::string>(absl::StrSplit(options.cpu, ','))) {
    KILN_ASSIGN_OR_RETURN(targets.emplace_back(), cpu::FindTarget(options.target, name));
  }
  std::ranges::sort(targets, cpu::Outranks);
  return targets;
}

absl::Status CheckHostArchitecture(const cpu::Target& target) {
  KILN_ASSIGN_OR_RETURN(const cpu::Target host, cpu::FindTarget("", "native"));
  const auto architecture = [](const std::string& triple) {
    return triple.substr(0, triple.find('-'));
  };
  if (architecture(target.triple) == architecture(host.triple)) return absl::OkStatus();
  return Unimplemented("for ", target.triple,
                       " Kiln can write only an object file; link that with "
                       "a runtime that is built for the target");
}

absl::Status CheckNames(const std::vector<EntryPoint>& entries, const CompileOptions& options) {
  const std::string& name = options.name;
  if (name.empty() || absl::ascii_isdigit(name[0]) || !HasOnlyWordCharacters(name)) {
    return InvalidArgument("the name '", name, "' is not a C identifier");
  }
  if (name == "kiln") return InvalidArgument("the name 'kiln' is taken by the runtime");
  if (entries.empty()) return InvalidArgument("there is no module to compile");
  std::set<std::string> seen;
  for (const EntryPoint& entry : entries) {
    if (entry.module == nullptr)
      return InvalidArgument("the entry point ", Excerpt(entry.name), " has no module");
    if (!HasOnlyWordCharacters(entry.name) ||
        !seen.insert(absl::AsciiStrToLower(entry.name)).second) {
      return InvalidArgument("the entry point ", Excerpt(entry.name),
                             " needs a name of its own, of letters, digits and underscores");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<cpu::Artifact> BuildArtifact(const std::vector<EntryPoint>& entries,
                                            const CompileOptions& options,
                                            const Overrides& overrides) {
  KILN_RETURN_IF_ERROR(CheckNames(entries, options));
  KILN_ASSIGN_OR_RETURN(std::vector<cpu::Target> targets, ChooseTargets(options));
  return ArtifactBuilder(options, overrides, std::move(targets)).Build(entries);
}

absl::StatusOr<std::string> PrintKernels(const HloModule& module, CodeStage stage,
                                         const CompileOptions& options) {
  if (options.cpu.find(',') != std::string::npos)
    return InvalidArgument("kernels can be shown for one CPU, not '", options.cpu, "'");
  constexpr std::string_view kExtensions[] = {".mlir", ".ll", ".s"};
  std::string wanted;
  const auto keep = [&](std::string_view name, std::string_view text) {
    if (name.ends_with(kExtensions[static_cast<int>(stage)])) wanted = text;
  };
  KILN_RETURN_IF_ERROR(BuildArtifact({{"", &module}}, options, {.dump = keep}).status());
  return wanted;
}

}  // namespace kiln
