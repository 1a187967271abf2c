#include "object/fingerprint.h"

#include <dlfcn.h>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/BuildID.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/BLAKE3.h"

namespace kiln::object {
namespace {

template <typename Function>
std::string BuildIdOfFileWith(Function* function) {
  Dl_info info;
  if (dladdr(reinterpret_cast<void*>(function), &info) == 0) return "";
  auto file = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(info.dli_fname));
  return file ? llvm::toHex(llvm::object::getBuildID(file->getBinary())) : "";
}

}  // namespace

void Fingerprint::Add(std::string_view bytes) {
  llvm::BLAKE3 hasher;
  hasher.update(hex_ + ":");
  hasher.update(llvm::StringRef(bytes));
  hex_ = llvm::toHex(hasher.final(), /*LowerCase=*/true);
}

std::string CompilerBuildId() {
  return BuildIdOfFileWith(&CompilerBuildId) + BuildIdOfFileWith(&llvm::object::parseBuildID);
}

}  // namespace kiln::object
