#include "service/private_copy.h"

#include <sys/mman.h>

#include <cerrno>
#include <mutex>
#include <vector>

#include "ir/status.h"

namespace kiln {
namespace {

absl::Status Failure(int error) { return absl::ErrnoToStatus(error, "cannot copy it into memory"); }

}  // namespace

// Only the kernel reads `bytes`, so a mapped file that shrinks meanwhile gives an error, not
// SIGBUS.
absl::StatusOr<PrivateCopy> NewFileInMemory(std::string_view bytes) {
  if (!IsWithinSizeLimit(bytes.size())) return Failure(errno);
  std::FILE* file = fdopen(memfd_create("kiln", MFD_CLOEXEC), "w");
  if (file == nullptr) return Failure(errno);
  PrivateCopy copy = {{file, std::fclose}, Concat("/proc/self/fd/", fileno(file))};
  if (!WriteAll(fileno(file), bytes))
    return errno == EFAULT ? InvalidArgument("it changed while it was read") : Failure(errno);
  KILN_ASSIGN_OR_RETURN(copy.contents, ReadContents(copy.path));
  return copy;
}

absl::StatusOr<std::shared_ptr<const PrivateCopy>> CopyPrivately(std::string_view bytes) {
  KILN_ASSIGN_OR_RETURN(PrivateCopy copy, NewFileInMemory(bytes));
  static std::mutex mutex;
  static std::vector<std::weak_ptr<const PrivateCopy>> copies;
  const std::lock_guard lock(mutex);
  std::erase_if(copies, [](const auto& each) { return each.expired(); });
  for (const auto& each : copies) {
    std::shared_ptr<const PrivateCopy> other = each.lock();
    if (other && other->contents.bytes == copy.contents.bytes) return other;
  }
  auto kept = std::make_shared<const PrivateCopy>(std::move(copy));
  copies.emplace_back(kept);
  return kept;
}

}  // namespace kiln
