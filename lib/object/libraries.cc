#include "object/libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "absl/strings/str_join.h"
#include "ir/status.h"

namespace kiln::object {
namespace {

std::string StampOf(const std::string& path) {
  struct stat file = {};
  stat(path.c_str(), &file);
  return Concat(file.st_size, " ", file.st_mtim.tv_sec, ".", file.st_mtim.tv_nsec, " ", path);
}

// Of a loaded library's file, and of all that it needs.
void AddStamps(void* handle, std::set<std::string>& stamps) {
  link_map* library = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library)) != 0)
    return;
  if (!stamps.insert(StampOf(library->l_name)).second) return;
  const ElfW(Dyn)* strings = library->l_ld;
  while (strings->d_tag != DT_STRTAB) ++strings;
  for (const ElfW(Dyn)* entry = library->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag != DT_NEEDED) continue;
    const auto* name = reinterpret_cast<const char*>(strings->d_un.d_ptr + entry->d_un.d_val);
    AddStamps(dlopen(name, RTLD_LAZY | RTLD_NOLOAD), stamps);
  }
}

}  // namespace

void LinkNeeds::Add(const LinkNeeds& more) {
  objects.insert(more.objects.begin(), more.objects.end());
  libraries.insert(more.libraries.begin(), more.libraries.end());
  lapack |= more.lapack;
  cuda |= more.cuda;
  bound.insert(more.bound.begin(), more.bound.end());
  unbound.insert(more.unbound.begin(), more.unbound.end());
}

std::vector<std::string> LinkNeeds::Flags() const {
  std::vector<std::string> flags;
  if (lapack) flags.emplace_back("libkiln_lapack.a -lopenblas");
  if (cuda) flags.emplace_back("libkiln_cuda.a");
  for (const std::filesystem::path library : libraries)
    flags.push_back("-l:" + library.filename().string());
  return flags;
}

absl::Status LinkNeeds::CheckUnambiguous() const {
  std::vector<std::pair<std::string, Symbols>> sources;
  std::map<std::string, std::string> by_file_name;
  for (const std::string& library : libraries) {
    const auto [other, is_new] =
        by_file_name.emplace(std::filesystem::path(library).filename(), library);
    if (!is_new)
      return InvalidArgument(other->second, " and ", library, " need different file names");
    KILN_ASSIGN_OR_RETURN(Symbols defined, SymbolsOfLibrary(library));
    sources.emplace_back(library, std::move(defined));
  }
  for (const std::string& object : objects) {
    KILN_ASSIGN_OR_RETURN(Symbols defined, SymbolsOf(object));
    sources.emplace_back("a plug-in's object", std::move(defined));
  }
  std::map<std::string, std::string> definers;
  for (const auto& [source, defined] : sources) {
    for (const std::string& symbol : defined) {
      if (bound.contains(symbol) && !definers.emplace(symbol, source).second)
        return InvalidArgument("both ", definers[symbol], " and ", source, " define the function '",
                               symbol, "'");
    }
  }
  return absl::OkStatus();
}

absl::Status LinkNeeds::CheckAllBound() const {
  if (unbound.empty()) return absl::OkStatus();
  return InvalidArgument("no library defines the custom call's function '", *unbound.begin(),
                         "'; name the one that does with --link");
}

std::vector<std::string> LinkNeeds::SharedLibraries() const {
  std::vector<std::string> all(libraries.begin(), libraries.end());
  if (lapack) all.emplace_back("libopenblas.so.0");
  return all;
}

absl::StatusOr<std::string> FindLibrary(const std::string& name) {
  if (name.find('/') != name.npos) return std::filesystem::absolute(name).lexically_normal();
  link_map* library = nullptr;
  void* handle = dlopen(name.c_str(), RTLD_LAZY);
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library)) != 0) {
    return Unimplemented("the module needs a library that is not installed: ", dlerror());
  }
  return library->l_name;
}

absl::StatusOr<Extension> LoadExtension(const std::string& path) {
  static std::mutex mutex;
  static std::map<std::string, std::pair<std::string, std::set<std::string>>> first_loads;
  const std::string file = std::filesystem::absolute(path);
  // That finds a file that is cut short, on which dlopen would crash.
  KILN_RETURN_IF_ERROR(SymbolsOfLibrary(file).status());
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return InvalidArgument("cannot load the plug-in: ", dlerror());
  const std::lock_guard lock(mutex);
  auto [loaded, is_first] = first_loads.try_emplace(file, StampOf(file), std::set<std::string>());
  auto& [own_stamp, stamps] = loaded->second;
  if (is_first) AddStamps(handle, stamps);
  if (own_stamp == StampOf(file)) return Extension{handle, absl::StrJoin(stamps, "\n")};
  return InvalidArgument(path, " has changed since this process loaded it; start another process");
}

}  // namespace kiln::object
