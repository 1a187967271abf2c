#ifndef KILN_PASSES_SIMPLIFY_SIMPLIFY_H_
#define KILN_PASSES_SIMPLIFY_SIMPLIFY_H_

#include "kiln/pass.h"

namespace kiln {

// Applies algebraic identities. Each holds for NaN, infinities, signed zeros and wrapping integers;
// the few that round differently are off under strict numerics.
//
// Ensures: a module in canonical form stays in it.
absl::StatusOr<bool> Simplify(HloModule& module, const PassOptions& options);

// Applies just one of them: an element of a tuple is read from where it was made.
absl::StatusOr<bool> SimplifyTuples(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_SIMPLIFY_SIMPLIFY_H_
