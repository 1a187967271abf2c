#ifndef KILN_PASSES_DYNAMIC_PAD_DYNAMIC_H_
#define KILN_PASSES_DYNAMIC_PAD_DYNAMIC_H_

#include "absl/status/statusor.h"
#include "kiln/pass.h"

namespace kiln {

// Holds each array with a dynamic dimension at its bound, beside a scalar with its run-time size,
// and masks the padding wherever it could reach a result. Refuses the ops for which it cannot.
//
// Each dynamic dimension of the entry's parameters adds an s32 parameter after the others. If the
// result has dynamic dimensions, it becomes (result, an s32 for each), and its padding is zero.
// Every size that is given gets a check against its bound.
//
// Requires: no schedules or control edges.
// Ensures:  no dynamic dimension, set-dimension-size, get-dimension-size or dynamic-reshape.
absl::StatusOr<bool> PadDynamicShapes(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_DYNAMIC_PAD_DYNAMIC_H_
