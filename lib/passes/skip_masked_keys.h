#ifndef KILN_PASSES_SKIP_MASKED_KEYS_H_
#define KILN_PASSES_SKIP_MASKED_KEYS_H_

#include "kiln/pass.h"

namespace kiln {

// Finds dot(softmax(scores), values) where a known mask, such as a causal or a sliding one, sets
// scores to -1e9 or below. Cuts the queries into a few chunks, and gives each only the range of
// keys that it keeps. Does nothing under strict numerics.
absl::StatusOr<bool> SkipMaskedKeys(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_SKIP_MASKED_KEYS_H_
