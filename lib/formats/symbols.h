// The symbols in the shapes of an entry's arguments.
#ifndef KILN_FORMATS_SYMBOLS_H_
#define KILN_FORMATS_SYMBOLS_H_

#include <vector>

#include "formats/draft.h"
#include "kiln/sizes.h"

namespace kiln {

struct EntrySizes {
  // Those that have a bound, in the order in which they first appear.
  std::vector<Size> symbols;
  // For each parameter. Empty for one that has no open dimension.
  std::vector<std::vector<Size>> parameters;
};

// JAX names them in the messages of its shape assertions. Without those, each open dimension is a
// symbol of its own, such as arg0_dim1. A symbol that `options` does not settle is an error.
absl::StatusOr<EntrySizes> FindSymbols(const DraftComputation& entry, const LoadOptions& options);

// For a module that was saved with its bounds: refuses options that say otherwise.
absl::Status CheckSameBounds(const std::vector<Size>& symbols, const LoadOptions& options);

}  // namespace kiln

#endif  // KILN_FORMATS_SYMBOLS_H_
