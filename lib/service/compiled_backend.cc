// The ways from a module, a shared library or its bytes to running machine code.
#include "cpu/target.h"
#include "ir/status.h"
#include "kiln/backend.h"
#include "object/data_object.h"
#include "object/jit.h"
#include "object/link.h"
#include "object/program_object.h"
#include "service/compilation.h"
#include "service/native_executable.h"
#include "service/shared_library.h"

namespace kiln {
namespace {

absl::Status CheckRunsHere(const CompileOptions& options) {
  if (!options.external_weights.empty())
    return InvalidArgument("external weights need an output file");
  KILN_ASSIGN_OR_RETURN(const std::vector<cpu::Target> targets,
                        cpu::FindTargets(options.target, options.cpu));
  return CheckHostArchitecture(targets[0]);
}

class CompiledBackend final : public Backend {
 public:
  absl::Status RunHloPasses(HloModule& module, const CompileOptions& options) const override {
    return RunPasses(module, {"optimise"}, options);
  }

  absl::StatusOr<std::string> RunBackend(const std::vector<EntryPoint>& entries,
                                         const CompileOptions& options) const override {
    KILN_RETURN_IF_ERROR(CheckRunsHere(options));
    CompileOptions rest = options;
    rest.run_backend_only = true;
    rest.weights.clear();
    KILN_ASSIGN_OR_RETURN(const object::Artifact artifact, BuildArtifact(entries, rest));
    KILN_ASSIGN_OR_RETURN(std::string linked, object::LinkSharedLibrary(artifact));
    std::string bytes;
    object::WriteWithWeights(std::move(linked), artifact.weights,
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
  static const CompiledBackend backend;
  return backend;
}

absl::StatusOr<std::unique_ptr<Executable>> Executable::Compile(const HloModule& module,
                                                                const CompileOptions& options,
                                                                const RunOptions& run) {
  KILN_RETURN_IF_ERROR(CheckRunsHere(options));
  if (options.cpu.find(',') != std::string::npos) {
    return InvalidArgument("a list of CPUs ('", options.cpu, "') needs an output file; name one");
  }
  KILN_ASSIGN_OR_RETURN(object::Artifact artifact, BuildArtifact({{"", &module}}, options));
  KILN_ASSIGN_OR_RETURN(auto program, object::LoadIntoProcess(artifact));
  std::vector<Step> steps;
  for (object::Thunk& thunk : artifact.programs[0].tables[0].thunks)
    steps.push_back(std::move(thunk.step));
  return StartProgram(std::move(program), run, std::move(steps), artifact.weights.bytes());
}

absl::StatusOr<std::unique_ptr<Executable>> Executable::Load(const std::string& path,
                                                             const RunOptions& run,
                                                             const std::string& entry) {
  return LoadEntryPoint(path, run, entry, CodeFrom::kPrivateCopy);
}

}  // namespace kiln
