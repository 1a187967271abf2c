// Adds the copies that in-place updates and a computation's contract cannot do without.
#ifndef KILN_BUFFERS_COPY_INSERTION_H_
#define KILN_BUFFERS_COPY_INSERTION_H_

#include "buffers/sharing.h"
#include "kiln/alias_analysis.h"
#include "kiln/memory_plan.h"

namespace kiln {

using CopyReasons = decltype(MemoryPlan::copy_reasons);

// Where a conditional or call cannot have its input, it is separated from it in `aliases`, so that
// only the callees that need a copy make one.
//
// Requires: the module is normalised, and this computation's callees are yet to get their copies.
// Ensures:  nothing read-only is updated, nothing is updated twice, no result is stray, and one
//           order of the instructions grants the wishes of all updates and homecomings.
// Returns the computation's sharing as it then is, and says in `reasons` why each copy is needed.
Sharing InsertCopies(HloComputation& computation, const Homes& homes, AliasAnalysis& aliases,
                     CopyReasons& reasons);

}  // namespace kiln

#endif  // KILN_BUFFERS_COPY_INSERTION_H_
