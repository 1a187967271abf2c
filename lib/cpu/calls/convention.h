// Tells a handler for XLA's FFI from a plain C function, which their symbols do not.
#ifndef KILN_CPU_CALLS_CONVENTION_H_
#define KILN_CPU_CALLS_CONVENTION_H_

#include <string>

#include "absl/status/status.h"

namespace kiln::cpu {

// Refuses a function that is known to be of the other kind. One in a library that this machine
// cannot load passes.
absl::Status CheckConvention(const std::string& library, const std::string& symbol,
                             bool wants_handler);

}  // namespace kiln::cpu

#endif  // KILN_CPU_CALLS_CONVENTION_H_
