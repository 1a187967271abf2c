// The functions that HLO has no op for. They arrive as ops of the chlo dialect, or as jaxlib's
// calls.
#ifndef KILN_FORMATS_SPECIAL_FUNCTIONS_H_
#define KILN_FORMATS_SPECIAL_FUNCTIONS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "kiln/formula.h"

namespace kiln {

// `target` is a custom call's. That of a chlo op is its name with hyphens, as in "chlo.erf-inv".
bool IsSpecialFunction(std::string_view target);

// The function in terms of common ops. Errors of building are left in the operands' builder.
absl::StatusOr<formula::Value> SpecialFunction(std::string_view target, formula::Values operands,
                                               const Shape& result);

}  // namespace kiln

#endif  // KILN_FORMATS_SPECIAL_FUNCTIONS_H_
