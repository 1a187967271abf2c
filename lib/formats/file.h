#ifndef KILN_FORMATS_FILE_H_
#define KILN_FORMATS_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

struct FileContents {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
  bool is_mapped = false;

  // Keeps the file open. Once the last copy is gone, that part no longer takes memory.
  std::shared_ptr<const std::byte> Share(std::string_view part) const;
};

// Maps a file, or reads a pipe to its end. An error starts with `path`.
absl::StatusOr<FileContents> ReadContents(const std::string& path);

// Sets errno if it fails.
bool WriteAll(int file, std::string_view bytes);

// Sets errno if not. A write past the limit would end the process with SIGXFSZ.
bool IsWithinSizeLimit(uint64_t size);

}  // namespace kiln

#endif  // KILN_FORMATS_FILE_H_
