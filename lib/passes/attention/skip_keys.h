// SkipMaskedKeys, for a backend that gains nothing from chunks where one kernel can do the work.
#ifndef KILN_PASSES_ATTENTION_SKIP_KEYS_H_
#define KILN_PASSES_ATTENTION_SKIP_KEYS_H_

#include <functional>

#include "kiln/builder.h"
#include "kiln/pass.h"

namespace kiln {

// Whether a kernel will stop at each query's last key by itself, given the second dot. Such
// attention is cut only if that also spares it first keys.
using FindsLastKeys = std::function<bool(Op dot)>;
absl::StatusOr<bool> SkipOtherMaskedKeys(const FindsLastKeys& finds_last_keys, HloModule& module,
                                         const PassOptions& options);

}  // namespace kiln

#endif  // KILN_PASSES_ATTENTION_SKIP_KEYS_H_
