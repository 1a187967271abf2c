#include "formats/file.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace kiln {
namespace {

absl::StatusOr<FileContents> Map(std::FILE* file, size_t size, const std::string& path) {
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
  if (start == MAP_FAILED) return absl::ErrnoToStatus(errno, path);
  return FileContents{{static_cast<const char*>(start), size},
                      std::shared_ptr<void>(start, [size](void* pages) { munmap(pages, size); }),
                      /*is_mapped=*/true};
}

absl::StatusOr<FileContents> ReadToEnd(std::FILE* file, const std::string& path) {
  constexpr size_t kLimit = size_t{1} << 30;
  const auto bytes = std::make_shared<std::string>();
  char block[1 << 14];
  while (std::feof(file) == 0) {
    const size_t count = std::fread(block, 1, sizeof block, file);
    if (std::ferror(file) != 0) return absl::ErrnoToStatus(errno, path);
    if (bytes->size() + count > kLimit) {
      return absl::ResourceExhaustedError(path + ": a stream is limited to 1 GiB; pass a file");
    }
    bytes->append(block, count);
  }
  return FileContents{*bytes, bytes};
}

}  // namespace

std::shared_ptr<const std::byte> FileContents::Share(std::string_view part) const {
  return {reinterpret_cast<const std::byte*>(part.data()), [*this, part](const std::byte*) {
            // Pages that a neighbour still needs are simply read again.
            const size_t page = getpagesize(), first = (part.data() - bytes.data()) / page * page;
            char* start = const_cast<char*>(bytes.data()) + first;
            if (is_mapped) madvise(start, part.data() + part.size() - start, MADV_DONTNEED);
          }};
}

absl::StatusOr<FileContents> ReadContents(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             &std::fclose);
  struct stat info = {};
  if (file == nullptr || fstat(fileno(file.get()), &info) != 0) {
    return absl::ErrnoToStatus(errno, path);
  }
  if (S_ISREG(info.st_mode) && info.st_size > 0) return Map(file.get(), info.st_size, path);
  return ReadToEnd(file.get(), path);
}

bool WriteAll(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

bool IsWithinSizeLimit(uint64_t size) {
  rlimit limit = {};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur) return true;
  errno = EFBIG;
  return false;
}

}  // namespace kiln
