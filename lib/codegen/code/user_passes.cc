#include "codegen/code/user_passes.h"

#include <dlfcn.h>

#include <filesystem>

#include "codegen/shared_mlir/passes.h"
#include "ir/status.h"

namespace kiln::codegen {
namespace {

// Found while the working directory is still the one that a relative path of the loader's meant.
const std::filesystem::path kOwnFolder = [] {
  Dl_info own = {};
  dladdr(reinterpret_cast<void*>(&LoadUserPasses), &own);
  std::error_code ignored;
  return std::filesystem::absolute(own.dli_fname, ignored).parent_path();
}();

}  // namespace

absl::StatusOr<UserPasses> LoadUserPasses(const std::vector<std::string>& plugins,
                                          const std::string& pipeline, const MlirHook& hook) {
  if (plugins.empty() && pipeline.empty() && !hook) return UserPasses();
  void* library = dlopen((kOwnFolder / "libkiln_mlir_passes.so").c_str(), RTLD_LAZY);
  void* entry = library != nullptr ? dlsym(library, "kiln_load_user_passes") : nullptr;
  if (entry == nullptr) return Unimplemented("MLIR passes cannot run: ", dlerror());
  return (*static_cast<decltype(&kiln_load_user_passes)>(entry))(plugins, pipeline, hook);
}

}  // namespace kiln::codegen
