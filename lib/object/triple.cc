#include "object/triple.h"

#include <mutex>

#include "codegen/target.h"
#include "ir/status.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Triple.h"

namespace kiln::object {

void RegisterLlvmTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
  });
}

absl::StatusOr<std::string> FindTriple(std::string_view name) {
  const llvm::Triple triple(name.empty() ? codegen::HostTriple() : llvm::Triple::normalize(name));
  const bool is_x86 = triple.getArch() == llvm::Triple::x86_64 && !triple.isX32();
  if (triple.isOSBinFormatELF() && (is_x86 || triple.getArch() == llvm::Triple::aarch64))
    return triple.str();
  return Unimplemented("target '", name,
                       "' is not supported: Kiln compiles to ELF for x86_64 and aarch64");
}

}  // namespace kiln::object
