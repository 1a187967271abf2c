// Keeps the outputs of compilations, by the content of their inputs.
#ifndef KILN_SERVICE_CACHE_H_
#define KILN_SERVICE_CACHE_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/file.h"
#include "kiln/compiler.h"

namespace kiln {

// One file of the cache. It appears whole or not at all, and carries a checksum.
class CacheEntry {
 public:
  // The name covers the modules, their weights, the options, the processors, the kind of output and
  // this build of the compiler.
  static absl::StatusOr<CacheEntry> For(const std::vector<EntryPoint>& entries,
                                        const CompileOptions& options, std::string_view kind);

  // What was stored, unless it is missing or damaged. The parts last as long as this object.
  std::optional<std::vector<std::string_view>> Read();
  absl::Status Write(const std::vector<std::string_view>& parts) const;

 private:
  std::string path_;
  FileContents file_;
};

}  // namespace kiln

#endif  // KILN_SERVICE_CACHE_H_
