// How far a program's results lie from those of a reference, such as its module before quantising.
#ifndef KILN_TOOLS_HLO_RUN_COMPARISON_H_
#define KILN_TOOLS_HLO_RUN_COMPARISON_H_

#include <string>
#include <vector>

#include "kiln/executable.h"

namespace kiln {

// Says where the two first differ. A symbolic size matches any other, as only a call can tell.
absl::Status CheckSameSignature(const Signature& program, const Signature& reference);

// Runs the reference on the arguments of a call of `program`, and gives a line for each result.
absl::StatusOr<std::string> CompareWith(Executable& reference, const Signature& program,
                                        std::vector<Literal> arguments,
                                        const std::vector<Literal>& results);

}  // namespace kiln

#endif  // KILN_TOOLS_HLO_RUN_COMPARISON_H_
