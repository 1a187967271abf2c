// A process that maps a file crashes, or changes its answers, when someone writes into that file.
#ifndef KILN_SERVICE_PRIVATE_COPY_H_
#define KILN_SERVICE_PRIVATE_COPY_H_

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "formats/file.h"

namespace kiln {

// A file in memory. `path` opens it for as long as this lives.
struct PrivateCopy {
  std::shared_ptr<std::FILE> file;
  std::string path;
  FileContents contents;
};

absl::StatusOr<PrivateCopy> NewFileInMemory(std::string_view bytes);

// Equal bytes share one copy, so that loading a model for each thread costs no more memory.
absl::StatusOr<std::shared_ptr<const PrivateCopy>> CopyPrivately(std::string_view bytes);

}  // namespace kiln

#endif  // KILN_SERVICE_PRIVATE_COPY_H_
