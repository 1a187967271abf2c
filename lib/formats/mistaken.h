// Names the files that users give in place of one that Kiln reads.
#ifndef KILN_FORMATS_MISTAKEN_H_
#define KILN_FORMATS_MISTAKEN_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "formats/file.h"

namespace kiln {

// What a file was given as.
enum class Role : uint8_t { kModule, kWeights, kArray, kExternalWeights, kLibrary };

// For bytes that a reader has refused with `error`: an error that names their format and the way
// forward, or `error` if the format is not known. So no file that Kiln can read is misjudged.
absl::Status ExplainMistake(std::string_view bytes, Role role, const absl::Status& error);

// The error for a file that has no known format and lacks the magic number of `role`.
absl::Status WrongKind(Role role);

// ReadContents, which also knows the folders that are given by mistake.
absl::StatusOr<FileContents> ReadInput(const std::string& path, Role role);

}  // namespace kiln

#endif  // KILN_FORMATS_MISTAKEN_H_
