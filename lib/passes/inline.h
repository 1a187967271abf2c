#ifndef KILN_PASSES_INLINE_H_
#define KILN_PASSES_INLINE_H_

#include "kiln/pass.h"

namespace kiln {

// Replaces each call and fusion by the body of its callee.
//
// Ensures: no fusion is left. A call is left only where copying its callee to every caller would
//          make the program many times larger.
absl::StatusOr<bool> InlineCalls(HloModule& module, const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_INLINE_H_
