#include "service/narrowing.h"

#include "formats/names.h"
#include "ir/status.h"

namespace kiln {

absl::StatusOr<Narrowing> NarrowingOf(const CompileOptions& options) {
  Narrowing narrowing = {.allows_bf16 = options.precision == "bf16",
                         .allows_tf32 = options.precision == "tf32",
                         .exceptions = options.quantize_except,
                         .note = options.note};
  if (options.quantize == "int8") narrowing.codes = ElementType::kS8;
  if (options.quantize == "int4") narrowing.codes = ElementType::kS4;
  if (!options.quantize.empty() && !narrowing.codes)
    return InvalidArgument("--quantize: expected int8 or int4, not ", Excerpt(options.quantize));
  if (!options.precision.empty() && !narrowing.allows_bf16 && !narrowing.allows_tf32)
    return InvalidArgument("--precision: expected bf16 or tf32, not ", Excerpt(options.precision));
  if (narrowing.allows_tf32 && options.gpu.empty())
    return InvalidArgument("--precision=tf32 needs --gpu");
  if (options.quantize.empty() && options.precision.empty() && !narrowing.exceptions.empty())
    return InvalidArgument("--quantize-except needs --quantize or --precision");
  if (narrowing.changes_weights() && options.run_backend_only)
    return InvalidArgument("--run-backend-only leaves out the pass that narrows weights");
  return narrowing;
}

}  // namespace kiln
