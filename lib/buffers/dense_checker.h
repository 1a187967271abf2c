// A plan counts every buffer at its bound, but a dense argument or result may have less room.
#ifndef KILN_BUFFERS_DENSE_CHECKER_H_
#define KILN_BUFFERS_DENSE_CHECKER_H_

#include "absl/status/status.h"
#include "kiln/memory_plan.h"
#include "kiln/module.h"

namespace kiln {

// Proves that only a kiln.spread reads such a buffer, and only a kiln.compact writes one.
absl::Status CheckDenseBuffers(const HloModule& module, const MemoryPlan& plan);

}  // namespace kiln

#endif  // KILN_BUFFERS_DENSE_CHECKER_H_
