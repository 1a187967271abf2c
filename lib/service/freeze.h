// Turns parameters into constants.
#ifndef KILN_SERVICE_FREEZE_H_
#define KILN_SERVICE_FREEZE_H_

#include "absl/status/status.h"
#include "kiln/module.h"
#include "kiln/options.h"

namespace kiln {

// Freezes each array parameter that a tensor in `options.weights` names. A tensor has the
// parameter's name, or its path with dots, with or without the first step: "w['a'][0]", "w.a.0" or
// "a.0". The other parameters keep their order.
absl::Status FreezeWeights(HloModule& module, const CompileOptions& options);

}  // namespace kiln

#endif  // KILN_SERVICE_FREEZE_H_
