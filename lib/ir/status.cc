#include "ir/status.h"

#include <cstdio>
#include <cstdlib>
#include <string>

namespace kiln {
namespace {

absl::Status Prefixed(const std::string& prefix, const absl::Status& status,
                      const char* key = nullptr, std::string_view place = {}) {
  if (status.ok()) return status;
  absl::Status longer(status.code(), Concat(prefix, status.message()));
  if (key != nullptr)
    longer.SetPayload(key, absl::Cord(absl::string_view(place.data(), place.size())));
  // A place that it has already is nearer the cause.
  status.ForEachPayload([&](auto key, const absl::Cord& value) { longer.SetPayload(key, value); });
  return longer;
}

}  // namespace

absl::Status InContext(std::string_view context, const absl::Status& status) {
  return status.ok() ? status : Prefixed(Concat(context, ": "), status);
}

// A position joins the path as in a C compiler's messages: model.hlo:3:14: ...
absl::Status InFile(std::string_view path, const absl::Status& status) {
  return Prefixed(Concat(path, status.GetPayload(kPositionPlace) ? ":" : ": "), status, kFilePlace,
                  path);
}

absl::Status AtPosition(Position position, const absl::Status& status) {
  if (status.ok() || position.line == 0) return status;
  const std::string place = Concat(position.line, ":", position.column);
  return Prefixed(place + ": ", status, kPositionPlace, place);
}

absl::Status AtInstruction(std::string_view name, std::string_view computation,
                           const absl::Status& status) {
  if (status.ok()) return status;
  return Prefixed(Concat("%", name, " in ", computation, ": "), status, kInstructionPlace, name);
}

void CheckFailed(const char* file, int line, const char* condition) {
  std::fprintf(stderr, "%s:%d: internal check failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace kiln
