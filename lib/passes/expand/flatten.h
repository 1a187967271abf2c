#ifndef KILN_PASSES_EXPAND_FLATTEN_H_
#define KILN_PASSES_EXPAND_FLATTEN_H_

#include "absl/status/statusor.h"
#include "kiln/formula.h"

namespace kiln::formula {

// Adds elementwise ops that apply `computation`, a function of scalars, at each index of
// `arguments`, which are one or more arrays of equal dimensions. Says why if there are no such ops.
absl::StatusOr<Value> InlineElementwise(const HloComputation& computation, const Values& arguments);

}  // namespace kiln::formula

#endif  // KILN_PASSES_EXPAND_FLATTEN_H_
