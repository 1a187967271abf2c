// Runs the shared libraries that Kiln wrote.
#ifndef KILN_SERVICE_SHARED_LIBRARY_H_
#define KILN_SERVICE_SHARED_LIBRARY_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "kiln/backend.h"

namespace kiln {

// A profiler finds symbols only for code that runs from the file itself.
enum class CodeFrom : uint8_t { kPrivateCopy, kFile };

// Executable::Load. External weights are always copied.
absl::StatusOr<std::unique_ptr<Executable>> LoadEntryPoint(const std::string& path,
                                                           const RunOptions& run,
                                                           const std::string& entry, CodeFrom code);

absl::StatusOr<Executables> LoadEntryPoints(std::string_view library, const RunOptions& run);

}  // namespace kiln

#endif  // KILN_SERVICE_SHARED_LIBRARY_H_
