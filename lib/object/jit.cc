#include "object/jit.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ir/status.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "object/archives.h"
#include "object/link.h"
#include "object/triple.h"

namespace kiln::object {
namespace {

namespace orc = llvm::orc;

struct alignas(kBufferAlignment) CacheLine {
  std::byte bytes[kBufferAlignment];
};

struct LoadedProgram {
  std::unique_ptr<orc::LLJIT> jit;
  // Apart from the code, because ORC would put them where 32-bit offsets must cross them.
  std::vector<CacheLine> weights;
  kiln_program program;
};

absl::Status ToStatus(llvm::Error error) {
  if (!error) return absl::OkStatus();
  return Internal("cannot load the program: ", llvm::toString(std::move(error)));
}

template <typename T>
absl::StatusOr<T> ToStatus(llvm::Expected<T> value) {
  if (!value) return ToStatus(value.takeError());
  return std::move(*value);
}

absl::Status AddArchive(orc::LLJIT& jit, std::string_view archive) {
  return ToStatus(jit.linkStaticLibraryInto(
      jit.getMainJITDylib(),
      llvm::MemoryBuffer::getMemBuffer(archive, "", /*NullTerminated=*/false)));
}

// ORC finds libc and libm by itself.
absl::Status AddLibraries(orc::LLJIT& jit, const Image& image) {
  KILN_RETURN_IF_ERROR(AddArchive(jit, RuntimeArchive()));
  KILN_RETURN_IF_ERROR(AddArchive(jit, CudaArchive()));
  if (image.lapack) KILN_RETURN_IF_ERROR(AddArchive(jit, LapackArchive()));
  for (const std::string& name : image.libraries) {
    KILN_ASSIGN_OR_RETURN(const std::string path, FindLibrary(name));
    auto loaded = jit.loadPlatformDynamicLibrary(path.c_str());
    if (!loaded) return InvalidArgument("cannot load ", llvm::toString(loaded.takeError()));
    // Before the process's own symbols, which may have the same names.
    jit.getMainJITDylib().withLinkOrderDo([&](orc::JITDylibSearchOrder order) {
      order.insert(order.begin() + 1,
                   {&*loaded, orc::JITDylibLookupFlags::MatchExportedSymbolsOnly});
      jit.getMainJITDylib().setLinkOrder(order, /*LinkAgainstThisJITDylibFirst=*/false);
    });
  }
  return absl::OkStatus();
}

std::vector<CacheLine> LayOut(const Weights& weights) {
  std::vector<CacheLine> lines(weights.bytes() / kBufferAlignment);
  char* next = reinterpret_cast<char*>(lines.data());
  weights.Write([&](std::string_view bytes) { next = std::ranges::copy(bytes, next).out; });
  return lines;
}

}  // namespace

absl::StatusOr<Image> LinkImage(Artifact artifact) {
  const LinkNeeds needs = artifact.Needs();
  KILN_RETURN_IF_ERROR(needs.CheckAllBound());
  KILN_ASSIGN_OR_RETURN(std::string object, LinkObject(artifact));
  Image image = {std::move(object), artifact.programs[0].symbol(), std::move(artifact.weights),
                 needs.SharedLibraries(), needs.lapack};
  for (Thunk& thunk : artifact.programs[0].tables[0].thunks)
    image.steps.push_back(std::move(thunk.step));
  return image;
}

absl::StatusOr<std::shared_ptr<const kiln_program>> LoadIntoProcess(const Image& image) {
  RegisterLlvmTargets();
  auto loaded = std::make_shared<LoadedProgram>();
  KILN_ASSIGN_OR_RETURN(
      loaded->jit,
      ToStatus(orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create()));
  orc::LLJIT& jit = *loaded->jit;
  KILN_RETURN_IF_ERROR(AddLibraries(jit, image));
  KILN_RETURN_IF_ERROR(
      ToStatus(jit.addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(image.object))));
  KILN_ASSIGN_OR_RETURN(const orc::ExecutorAddr address, ToStatus(jit.lookup(image.symbol)));

  loaded->weights = LayOut(image.weights);
  loaded->program = *address.toPtr<const kiln_program*>();
  loaded->program.weights = loaded->weights.data();
  return std::shared_ptr<const kiln_program>(loaded, &loaded->program);
}

}  // namespace kiln::object
