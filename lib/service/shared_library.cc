#include "service/shared_library.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "formats/mistaken.h"
#include "ir/status.h"
#include "object/data_object.h"
#include "object/link.h"
#include "object/program_object.h"
#include "runtime/program.h"
#include "service/native_executable.h"
#include "service/private_copy.h"

namespace kiln {
namespace {

using Copy = std::shared_ptr<const PrivateCopy>;
using Library = std::shared_ptr<void>;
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

// `copy` is the one at `path`, if any.
absl::StatusOr<Library> Open(const std::string& path, const Copy& copy = nullptr) {
  const std::string spelling = OwnSpelling(path);
  void* handle = dlopen(spelling.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle != nullptr) return Library(handle, [copy](void* each) { dlclose(each); });
  return InvalidArgument("cannot load the library: ",
                         absl::StrReplaceAll(dlerror(), {{spelling, path}}));
}

absl::StatusOr<Programs> ProgramsOf(const Library& library) {
  const auto* list =
      static_cast<const kiln_program* const*>(dlsym(library.get(), object::kProgramListSymbol));
  if (list == nullptr) return InvalidArgument("it was not compiled by Kiln");
  Programs programs;
  for (; *list != nullptr; ++list) programs.emplace_back(library, *list);
  return programs;
}

absl::StatusOr<Programs::value_type> Choose(Programs programs, const std::string& entry) {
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
    return InvalidArgument("choose one of the entry points ", absl::StrJoin(names, ", "));
  }
  return programs[0];
}

// A file that ends within `magic` is left for its reader to call truncated.
absl::StatusOr<Copy> CopyOfKind(std::string_view bytes, std::string_view magic, Role role) {
  KILN_ASSIGN_OR_RETURN(Copy copy, CopyPrivately(bytes));
  if (magic.starts_with(copy->contents.bytes.substr(0, magic.size()))) return copy;
  return ExplainMistake(copy->contents.bytes, role, WrongKind(role));
}

absl::StatusOr<std::unique_ptr<Executable>> StartOnCopyOfWeights(
    const std::shared_ptr<const kiln_program>& program, RunOptions run) {
  const char* compiled = kiln_program_weights_path(program.get());
  if (compiled == nullptr) return StartProgram(program, run);
  const std::string path = run.external_weights.empty() ? compiled : run.external_weights;
  // The runtime explains a file that is missing.
  if (std::error_code error; !std::filesystem::is_regular_file(path, error))
    return StartProgram(program, run);
  KILN_ASSIGN_OR_RETURN(const FileContents file, ReadContents(path));
  const absl::StatusOr<Copy> copy =
      CopyOfKind(file.bytes, KILN_WEIGHTS_MAGIC, Role::kExternalWeights);
  KILN_RETURN_IF_ERROR(InContext(path, copy.status()));
  run.external_weights = (*copy)->path;
  auto executable = StartProgram({program.get(), [program, kept = *copy](const void*) {}}, run);
  if (executable.ok()) return executable;
  return absl::Status(executable.status().code(),
                      absl::StrReplaceAll(executable.status().message(), {{(*copy)->path, path}}));
}

absl::StatusOr<std::unique_ptr<Executable>> Start(const std::string& path, std::string_view bytes,
                                                  const RunOptions& run, const std::string& entry,
                                                  CodeFrom code) {
  KILN_ASSIGN_OR_RETURN(const Copy copy, CopyOfKind(bytes, ELFMAG, Role::kLibrary));
  KILN_RETURN_IF_ERROR(object::CheckWhole(copy->contents.bytes));
  // The file itself brings the libraries that are in its $ORIGIN. The copy finds them loaded.
  KILN_ASSIGN_OR_RETURN(Library library, Open(path));
  if (code == CodeFrom::kPrivateCopy) {
    KILN_ASSIGN_OR_RETURN(library, Open(copy->path, copy));
  }
  KILN_ASSIGN_OR_RETURN(Programs programs, ProgramsOf(library));
  KILN_ASSIGN_OR_RETURN(const auto program, Choose(std::move(programs), entry));
  return StartOnCopyOfWeights(program, run);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Executable>> LoadEntryPoint(const std::string& path,
                                                           const RunOptions& run,
                                                           const std::string& entry,
                                                           CodeFrom code) {
  KILN_ASSIGN_OR_RETURN(const FileContents file, ReadInput(path, Role::kLibrary));
  auto executable = Start(path, file.bytes, run, entry, code);
  KILN_RETURN_IF_ERROR(InContext(path, executable.status()));
  return executable;
}

absl::StatusOr<Executables> LoadEntryPoints(std::string_view library, const RunOptions& run) {
  KILN_RETURN_IF_ERROR(object::CheckWhole(library));
  KILN_ASSIGN_OR_RETURN(const Copy copy, CopyPrivately(library));
  KILN_ASSIGN_OR_RETURN(const Library loaded, Open(copy->path, copy));
  KILN_ASSIGN_OR_RETURN(const Programs programs, ProgramsOf(loaded));
  Executables executables;
  for (const auto& program : programs) {
    KILN_ASSIGN_OR_RETURN(executables.emplace_back(), StartOnCopyOfWeights(program, run));
  }
  return executables;
}

}  // namespace kiln
