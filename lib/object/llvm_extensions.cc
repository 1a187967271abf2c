// lld names the extensions that LLVM was built with, such as Polly. Kiln runs none, and so does not
// link their archives.
#include "llvm/Plugins/PassPlugin.h"

#define HANDLE_EXTENSION(name)                                                                \
  __attribute__((visibility("hidden"))) llvm::PassPluginLibraryInfo get##name##PluginInfo() { \
    return {LLVM_PLUGIN_API_VERSION, #name, "", [](llvm::PassBuilder&) {}};                   \
  }
#include "llvm/Support/Extension.def"
