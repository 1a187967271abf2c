// The options that trade accuracy for speed, as passes take them.
#ifndef KILN_SERVICE_NARROWING_H_
#define KILN_SERVICE_NARROWING_H_

#include "kiln/options.h"
#include "passes/weights/quantize.h"

namespace kiln {

absl::StatusOr<Narrowing> NarrowingOf(const CompileOptions& options);

}  // namespace kiln

#endif  // KILN_SERVICE_NARROWING_H_
