// Timing repeated calls, with every aliased result in place. Both return a report.
#ifndef KILN_TOOLS_HLO_RUN_TIMING_H_
#define KILN_TOOLS_HLO_RUN_TIMING_H_

#include <string>
#include <vector>

#include "kiln/compiler.h"
#include "service/output_file.h"

namespace kiln {

absl::StatusOr<std::string> Benchmark(Executable& executable,
                                      const std::vector<Literal>& arguments);
// `trace` may be null.
absl::StatusOr<std::string> Profile(Executable& executable, const std::vector<Literal>& arguments,
                                    OutputFile* trace);

}  // namespace kiln

#endif  // KILN_TOOLS_HLO_RUN_TIMING_H_
