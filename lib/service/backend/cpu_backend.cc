// The ways from a module, a shared library or its bytes to running machine code.
#include "cpu/object/data_object.h"
#include "cpu/object/jit.h"
#include "cpu/object/link.h"
#include "cpu/object/program_object.h"
#include "ir/status.h"
#include "ir/verifier.h"
#include "kiln/backend.h"
#include "passes/pipeline.h"
#include "service/backend/compilation.h"
#include "service/backend/native_executable.h"
#include "service/backend/shared_library.h"
#include "service/modules/freeze.h"
#include "service/modules/step_log.h"

namespace kiln {
namespace {

absl::Status CheckRunsHere(const CompileOptions& options) {
  if (!options.external_weights.empty())
    return InvalidArgument("external weights need an output file");
  KILN_ASSIGN_OR_RETURN(const std::vector<cpu::Target> targets, ChooseTargets(options));
  return CheckHostArchitecture(targets[0]);
}

class CpuBackend final : public Backend {
 public:
  absl::Status RunHloPasses(HloModule& module, const CompileOptions& options) const override {
    KILN_RETURN_IF_ERROR(Verify(module));
    KILN_ASSIGN_OR_RETURN(const std::vector<cpu::Target> targets, ChooseTargets(options));
    KILN_RETURN_IF_ERROR(FreezeWeights(module, options));
    StepLog log(options);
    log.DumpModule("input", module);
    KILN_RETURN_IF_ERROR(log.Run(HloPasses(), module, targets[0].machine));
    return log.Close();
  }

  absl::StatusOr<std::string> RunBackend(const std::vector<EntryPoint>& entries,
                                         const CompileOptions& options) const override {
    KILN_RETURN_IF_ERROR(CheckRunsHere(options));
    CompileOptions rest = options;
    rest.run_backend_only = true;
    rest.weights.clear();
    KILN_ASSIGN_OR_RETURN(const cpu::Artifact artifact, BuildArtifact(entries, rest));
    KILN_ASSIGN_OR_RETURN(std::string linked, cpu::LinkSharedLibrary(artifact));
    std::string bytes;
    cpu::WriteWithWeights(std::move(linked), artifact.weights,
                          [&](std::string_view part) { bytes += part; });
    return bytes;
  }

  absl::StatusOr<Executables> Load(std::string_view artifact,
                                   const RunOptions& run) const override {
    return LoadEntryPoints(artifact, run);
  }
};

}  // namespace

const Backend& Backend::Cpu() {
  static const CpuBackend backend;
  return backend;
}

absl::StatusOr<std::unique_ptr<Executable>> Executable::Compile(const HloModule& module,
                                                                const CompileOptions& options,
                                                                const RunOptions& run) {
  KILN_RETURN_IF_ERROR(CheckRunsHere(options));
  if (options.cpu.find(',') != std::string::npos) {
    return InvalidArgument("a list of CPUs ('", options.cpu, "') needs an output file; name one");
  }
  KILN_ASSIGN_OR_RETURN(cpu::Artifact artifact, BuildArtifact({{"", &module}}, options));
  KILN_ASSIGN_OR_RETURN(auto program, cpu::LoadIntoProcess(artifact));
  std::vector<Step> steps;
  for (cpu::Thunk& thunk : artifact.programs[0].tables[0].thunks)
    steps.push_back(std::move(thunk.step));
  return StartProgram(std::move(program), run, std::move(steps), artifact.weights.bytes());
}

absl::StatusOr<std::unique_ptr<Executable>> Executable::Load(const std::string& path,
                                                             const RunOptions& run,
                                                             const std::string& entry) {
  return LoadEntryPoint(path, run, entry, CodeFrom::kPrivateCopy);
}

}  // namespace kiln
