// The part of libraries.h that reads ELF files. LLVM's header for that excludes the system's.
#include "ir/status.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ELFObjectFile.h"
#include "object/libraries.h"

namespace kiln::object {

absl::StatusOr<Symbols> SymbolsOf(std::string_view file) {
  auto binary = llvm::object::createBinary(llvm::MemoryBufferRef(file, ""));
  if (!binary) return InvalidArgument(llvm::toString(binary.takeError()));
  Symbols defined;
  if (const auto* archive = llvm::dyn_cast<llvm::object::Archive>(binary->get())) {
    for (const auto& symbol : archive->symbols()) defined.emplace(symbol.getName());
    return defined;
  }
  const auto* elf = llvm::dyn_cast<llvm::object::ELFObjectFileBase>(binary->get());
  if (elf == nullptr) return InvalidArgument("it is not an ELF file");
  for (const auto& symbol :
       elf->isRelocatableObject() ? elf->symbols() : elf->getDynamicSymbolIterators()) {
    auto flags = symbol.getFlags();
    if (!flags) return InvalidArgument(llvm::toString(flags.takeError()));
    auto name = symbol.getName();
    if (!name) return InvalidArgument(llvm::toString(name.takeError()));
    if ((*flags & (symbol.SF_Global | symbol.SF_Undefined)) == symbol.SF_Global)
      defined.emplace(*name);
  }
  return defined;
}

absl::StatusOr<Symbols> SymbolsOfLibrary(const std::string& name) {
  KILN_ASSIGN_OR_RETURN(const std::string path, FindLibrary(name));
  const auto file = llvm::MemoryBuffer::getFile(path);
  if (!file) return InvalidArgument("cannot read ", name, ": ", file.getError().message());
  if (llvm::identify_magic((*file)->getBuffer()) != llvm::file_magic::elf_shared_object)
    return InvalidArgument(name, " is not a shared library");
  const absl::StatusOr<Symbols> symbols = SymbolsOf((*file)->getBuffer());
  return symbols.ok() ? symbols : InContext(name, symbols.status());
}

}  // namespace kiln::object
