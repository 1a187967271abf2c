#include "object/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <map>

#include "ir/status.h"

namespace kiln::object {

void LinkNeeds::Add(const LinkNeeds& more) {
  objects.insert(more.objects.begin(), more.objects.end());
  libraries.insert(more.libraries.begin(), more.libraries.end());
  lapack |= more.lapack;
  bound.insert(more.bound.begin(), more.bound.end());
  unbound.insert(more.unbound.begin(), more.unbound.end());
}

std::vector<std::string> LinkNeeds::Flags() const {
  std::vector<std::string> flags;
  if (lapack) flags.emplace_back("libkiln_lapack.a -lopenblas");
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

}  // namespace kiln::object
