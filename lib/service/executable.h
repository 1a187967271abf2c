// What the kinds of Executable share.
#ifndef KILN_SERVICE_EXECUTABLE_H_
#define KILN_SERVICE_EXECUTABLE_H_

#include <cstddef>

#include "absl/status/status.h"
#include "kiln/signature.h"

namespace kiln {

absl::Status CheckBufferCounts(const Signature& signature, size_t arguments, size_t results);

}  // namespace kiln

#endif  // KILN_SERVICE_EXECUTABLE_H_
