// The code outside the runtime that a program calls.
#ifndef KILN_OBJECT_LIBRARIES_H_
#define KILN_OBJECT_LIBRARIES_H_

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln::object {

using Symbols = std::set<std::string>;

struct LinkNeeds {
  // Objects and archives from plug-ins, which go into every kind of output.
  std::set<std::string> objects;
  // Shared libraries besides libc and libm: paths, or names for dlopen to search.
  std::set<std::string> libraries;
  // Their archives go wherever the runtime's does.
  bool lapack = false, cuda = false;
  // The functions that those define, and the ones that only the user's own link will find.
  Symbols bound, unbound;

  void Add(const LinkNeeds& more);
  // What to add when linking an object, for telling the user.
  std::vector<std::string> Flags() const;
  // Linkers know functions and libraries by their bare names, so none may stand for two.
  absl::Status CheckUnambiguous() const;
  // For an output that is complete in itself.
  absl::Status CheckAllBound() const;
  std::vector<std::string> SharedLibraries() const;
};

// A name with a slash is a path. Any other is loaded into this process for good.
absl::StatusOr<std::string> FindLibrary(const std::string& name);

struct Extension {
  void* handle;
  // Tells it from other builds, of itself or of the libraries that it needs.
  std::string identity;
};

// Loads a shared library of extensions into this process for good. A
// process cannot load one path twice, so a file that has changed since is refused.
absl::StatusOr<Extension> LoadExtension(const std::string& path);

// The global symbols that an ELF object, an archive or a shared library defines.
absl::StatusOr<Symbols> SymbolsOf(std::string_view file);
absl::StatusOr<Symbols> SymbolsOfLibrary(const std::string& name);

}  // namespace kiln::object

#endif  // KILN_OBJECT_LIBRARIES_H_
