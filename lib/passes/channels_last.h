#ifndef KILN_PASSES_CHANNELS_LAST_H_
#define KILN_PASSES_CHANNELS_LAST_H_

#include "kiln/pass.h"

namespace kiln {

// Gives every convolution a result with its features last, and such an input if that is an
// activation. The transposes that restore the old order are carried through the ops that follow
// until they meet the next convolution, so a channels-first network runs channels-last throughout.
//
// Requires: no dynamic dimensions. The simplifier is to clear up the transposes of broadcasts.
absl::StatusOr<bool> MoveChannelsLast(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_CHANNELS_LAST_H_
