#include "service/gpu/backend.h"

#include <set>

#include "absl/strings/str_join.h"
#include "gpu/kernels.h"
#include "gpu/passes/pipeline.h"
#include "ir/status.h"
#include "object/triple.h"
#include "service/gpu/ptxas.h"
#include "service/narrowing.h"

namespace kiln {
namespace {

absl::Status CheckNoneIsTheCpus(const CompileOptions& options) {
  const std::pair<const char*, bool> given[] = {
      {"cpu", options.cpu != "native"},      {"custom-call", !options.custom_calls.empty()},
      {"link", !options.link.empty()},       {"plugin", !options.plugins.empty()},
      {"library", !options.library.empty()}, {"autotune", options.autotune},
      {"tuning", !options.tuning.empty()},
  };
  for (const auto& [flag, is_given] : given) {
    if (is_given) return InvalidArgument("--", flag, " is for code on a CPU, and excludes --gpu");
  }
  return absl::OkStatus();
}

class GpuBackend final : public NativeBackend {
 public:
  // The object holds only data, so any processor of the host's architecture will do.
  absl::StatusOr<std::vector<codegen::Target>> Start(const CompileOptions& options) override {
    KILN_RETURN_IF_ERROR(CheckNoneIsTheCpus(options));
    KILN_ASSIGN_OR_RETURN(target_, gpu::FindTarget(options.gpu));
    KILN_ASSIGN_OR_RETURN(narrowing_, NarrowingOf(options));
    KILN_ASSIGN_OR_RETURN(
        mlir_passes_,
        codegen::LoadUserPasses(options.pass_plugins, options.pass_pipeline, options.mlir_hook));
    note_ = options.note;
    explain_ = options.explain.empty() ? nullptr : options.note;
    KILN_ASSIGN_OR_RETURN(std::string host, object::FindTriple(options.target));
    return std::vector<codegen::Target>{
        {std::move(host), "sm_" + absl::StrJoin(target_.architectures, ", sm_")}};
  }

  Pipeline Passes() override { return gpu::Passes(narrowing_, explain_); }

  absl::StatusOr<object::KernelLibrary> Kernels(const HloModule& module, const MemoryPlan& plan,
                                                const object::KernelRequest& request) override {
    KILN_ASSIGN_OR_RETURN(
        object::KernelLibrary library,
        gpu::CompileKernels(module, plan, request, target_, mlir_passes_, explain_));
    // One object is asked for only to be read.
    if (request.sizes_only || request.one_object) return library;
    KILN_ASSIGN_OR_RETURN(const std::set<std::string> notes,
                          AddCubins(target_.architectures, library.device->images));
    for (const std::string& note : notes) {
      if (note_ && told_.insert(note).second) note_(note);
    }
    return library;
  }

 private:
  gpu::Target target_;
  Narrowing narrowing_;
  codegen::UserPasses mlir_passes_;
  Listener note_, explain_;
  std::set<std::string> told_;
};

}  // namespace

std::unique_ptr<NativeBackend> NewGpuBackend() { return std::make_unique<GpuBackend>(); }

absl::StatusOr<std::string> DescribeGpuTools(const CompileOptions& options) {
  KILN_ASSIGN_OR_RETURN(const std::string host, object::FindTriple(options.target));
  KILN_ASSIGN_OR_RETURN(const std::string version, PtxasVersion());
  return Concat(host, "\n", version);
}

}  // namespace kiln
