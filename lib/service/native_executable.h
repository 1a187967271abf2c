// Runs machine code, from the JIT or from a shared library, through the C ABI.
#ifndef KILN_SERVICE_NATIVE_EXECUTABLE_H_
#define KILN_SERVICE_NATIVE_EXECUTABLE_H_

#include <memory>
#include <vector>

#include "kiln/executable.h"
#include "kiln/runtime.h"

namespace kiln {

// `steps` has one for each thunk, or none if they are not known. A library's program runs on this
// process's runtime, which reads every older format.
absl::StatusOr<std::unique_ptr<Executable>> StartProgram(
    std::shared_ptr<const kiln_program> program, const RunOptions& run,
    std::vector<Executable::Step> steps = {}, int64_t weights_bytes = 0);

}  // namespace kiln

#endif  // KILN_SERVICE_NATIVE_EXECUTABLE_H_
