#ifndef KILN_PASSES_DROP_ORDERING_H_
#define KILN_PASSES_DROP_ORDERING_H_

#include "kiln/pass.h"

namespace kiln {

// Forgets the schedules, control edges and tilings that a module came with. They cannot change its
// results, and later passes may assume that there are none. An edge between side effects is
// refused.
absl::StatusOr<bool> DropOrdering(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_DROP_ORDERING_H_
