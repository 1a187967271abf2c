// For tests: making arguments and comparing results.
#ifndef KILN_RUNNER_H_
#define KILN_RUNNER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "kiln/executable.h"

namespace kiln {

// Floats are multiples of 1/64 between -1 and 1, so that short sums of products are exact.
// Integers lie between -4 (or 0) and 11. Symbols, whose values come last, are as large as they may
// be.
std::vector<Literal> RandomArguments(const Signature& signature, uint64_t seed);
// Runs on such arguments. While they fail one of the program's checks, as a negative size does,
// their integers are halved and lose their sign.
absl::StatusOr<std::vector<Literal>> RunWithinChecks(Executable& executable,
                                                     std::vector<Literal>& arguments);

// The shape and the first elements, in row-major order.
std::string Summary(const Literal& array);

// Integers and floats under 16 bits must be equal. Other floats may differ by a few roundings of
// the expected element or of the array's mean magnitude, unless `exact`.
absl::Status CompareResults(const std::vector<Literal>& actual,
                            const std::vector<Literal>& expected, bool exact = false);

// Runs the module compiled and on the interpreter, on random arguments, and compares the results.
absl::Status RunAndCompare(const HloModule& module, const CompileOptions& options = {},
                           uint64_t seed = 0);

}  // namespace kiln

#endif  // KILN_RUNNER_H_
