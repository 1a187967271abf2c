// The ways from a module, a shared library or its bytes to running machine code.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cpu/object/data_object.h"
#include "cpu/object/jit.h"
#include "cpu/object/link.h"
#include "cpu/object/program_object.h"
#include "formats/file.h"
#include "ir/status.h"
#include "ir/verifier.h"
#include "kiln/backend.h"
#include "passes/pipeline.h"
#include "service/backend/compilation.h"
#include "service/backend/native_executable.h"
#include "service/modules/freeze.h"
#include "service/modules/step_log.h"

namespace kiln {
namespace {

// Each keeps its library loaded.
using Programs = std::vector<std::shared_ptr<const kiln_program>>;

// dlopen hands back a loaded library that has the same path, even if the file is another by now.
// So each file gets a spelling of its own, which has its inode's bits as "./" and "/".
std::string OwnSpelling(const std::filesystem::path& path) {
  struct stat file = {};
  stat(path.c_str(), &file);
  std::string spelling = (std::filesystem::path(".") / path).remove_filename();
  for (ino_t bits = file.st_ino; bits != 0; bits /= 2) spelling += bits % 2 != 0 ? "./" : "/";
  return spelling + path.filename().string();
}

absl::StatusOr<Programs> OpenLibrary(const std::string& path) {
  void* handle = dlopen(OwnSpelling(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    return InvalidArgument("cannot load the library: ",
                           absl::StrReplaceAll(dlerror(), {{OwnSpelling(path), path}}));
  }
  const std::shared_ptr<void> library(handle, dlclose);
  const auto* list =
      static_cast<const kiln_program* const*>(dlsym(handle, cpu::kProgramListSymbol));
  if (list == nullptr) return InvalidArgument(path, " was not compiled by Kiln");
  Programs programs;
  for (; *list != nullptr; ++list) programs.emplace_back(library, *list);
  return programs;
}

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
    std::FILE* file = fdopen(memfd_create("kiln", MFD_CLOEXEC), "w");
    if (file == nullptr) return absl::ErrnoToStatus(errno, "a file in memory");
    const std::shared_ptr<std::FILE> holder(file, std::fclose);
    if (std::fwrite(artifact.data(), 1, artifact.size(), file) != artifact.size() ||
        std::fflush(file) != 0) {
      return absl::ErrnoToStatus(errno, "a file in memory");
    }
    KILN_RETURN_IF_ERROR(cpu::CheckWhole(artifact));
    KILN_ASSIGN_OR_RETURN(const Programs programs,
                          OpenLibrary(Concat("/proc/self/fd/", fileno(file))));
    Executables executables;
    for (const auto& program : programs) {
      KILN_ASSIGN_OR_RETURN(executables.emplace_back(), StartProgram(program, run));
    }
    return executables;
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
  KILN_ASSIGN_OR_RETURN(const FileContents file, ReadContents(path));
  KILN_RETURN_IF_ERROR(InContext(path, cpu::CheckWhole(file.bytes)));
  KILN_ASSIGN_OR_RETURN(Programs programs, OpenLibrary(path));
  std::vector<std::string> names;
  for (const auto& program : programs) names.emplace_back(kiln_program_name(program.get()));
  std::erase_if(programs, [&](const auto& program) {
    const std::string name = kiln_program_name(program.get());
    if (entry.empty() || name == entry) return false;
    // All the names start with the library's.
    const auto shares_start = [&](const std::string& other) {
      return other.starts_with(name.substr(0, name.size() - entry.size()));
    };
    return !name.ends_with("_" + entry) || !std::ranges::all_of(names, shares_start);
  });
  if (programs.size() != 1) {
    return InvalidArgument(path, ": choose one of the entry points ", absl::StrJoin(names, ", "));
  }
  auto executable = StartProgram(programs[0], run);
  KILN_RETURN_IF_ERROR(InContext(path, executable.status()));
  return executable;
}

}  // namespace kiln
