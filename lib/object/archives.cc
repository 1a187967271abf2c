#include "object/archives.h"

// Defines `function` to return the bytes of the archive that the CMake target `target` builds.
// clang-format off
#define KILN_EMBED_ARCHIVE(function, target)                \
  asm(".pushsection .rodata\n"                              \
      ".balign 16\n"                                        \
      #target "_begin:\n"                                   \
      ".incbin \"" KILN_ARCHIVE_DIR "/lib" #target ".a\"\n" \
      #target "_end:\n"                                     \
      ".popsection\n");                                     \
  extern "C" __attribute__((visibility("hidden")))          \
  const char target##_begin[], target##_end[];              \
  std::string_view function() { return {target##_begin, target##_end}; }
// clang-format on

namespace kiln::object {

KILN_EMBED_ARCHIVE(RuntimeArchive, kiln_runtime)
KILN_EMBED_ARCHIVE(LapackArchive, kiln_lapack)
KILN_EMBED_ARCHIVE(CudaArchive, kiln_cuda)
#ifdef KILN_HAS_ONEDNN
KILN_EMBED_ARCHIVE(OneDnnArchive, kiln_onednn)
#else
std::string_view OneDnnArchive() { return {}; }
#endif

}  // namespace kiln::object
