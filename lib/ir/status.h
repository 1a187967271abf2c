// Making and passing on errors.
#ifndef KILN_IR_STATUS_H_
#define KILN_IR_STATUS_H_

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace kiln {

// absl::StrCat that also takes std::string_view, which Abseil may be built without.
template <typename... Parts>
std::string Concat(const Parts&... parts) {
  [[maybe_unused]] auto adapt = []<typename T>(const T& part) -> decltype(auto) {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return absl::string_view(part.data(), part.size());
    } else {
      return part;
    }
  };
  return absl::StrCat(adapt(parts)...);
}

// The input is wrong.
template <typename... Parts>
absl::Status InvalidArgument(const Parts&... parts) {
  return absl::InvalidArgumentError(Concat(parts...));
}

// The input is valid, but Kiln does not support it.
template <typename... Parts>
absl::Status Unimplemented(const Parts&... parts) {
  return absl::UnimplementedError(Concat(parts...));
}

// Kiln is wrong.
template <typename... Parts>
absl::Status Internal(const Parts&... parts) {
  return absl::InternalError(Concat(parts...));
}

// The same status with "context: " before its message. Success stays success.
absl::Status InContext(std::string_view context, const absl::Status& status);

// In a text. Both count from 1, and are 0 if it is not known.
struct Position {
  int64_t line = 0, column = 0;
};

// An error has its place as payloads too, under these keys: a path, "LINE:COLUMN" and a name.
inline constexpr char kFilePlace[] = "kiln/file", kPositionPlace[] = "kiln/position",
                      kInstructionPlace[] = "kiln/instruction";
// Each adds a place to the message and the payloads.
absl::Status InFile(std::string_view path, const absl::Status& status);
absl::Status AtPosition(Position position, const absl::Status& status);
absl::Status AtInstruction(std::string_view name, std::string_view computation,
                           const absl::Status& status);

[[noreturn]] void CheckFailed(const char* file, int line, const char* condition);

}  // namespace kiln

// An invariant that no input can break.
#define KILN_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::kiln::CheckFailed(__FILE__, __LINE__, #condition))
#define KILN_UNREACHABLE() ::kiln::CheckFailed(__FILE__, __LINE__, "unreachable")

#define KILN_RETURN_IF_ERROR(...)                                                           \
  do {                                                                                      \
    if (absl::Status kiln_status_ = (__VA_ARGS__); !kiln_status_.ok()) return kiln_status_; \
  } while (false)

#define KILN_JOIN_(a, b) a##b
#define KILN_JOIN(a, b) KILN_JOIN_(a, b)
#define KILN_ASSIGN_OR_RETURN(target, ...) \
  KILN_ASSIGN_OR_RETURN_(KILN_JOIN(kiln_result_, __LINE__), target, __VA_ARGS__)
#define KILN_ASSIGN_OR_RETURN_(result, target, ...) \
  auto result = (__VA_ARGS__);                      \
  if (!result.ok()) return result.status();         \
  target = *std::move(result)

#endif  // KILN_IR_STATUS_H_
