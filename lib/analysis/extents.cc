#include "analysis/extents.h"

namespace kiln {

std::optional<PeriodPlace> PlaceOfPeriod(int64_t period, const Dims& dims) {
  int64_t stride = 1;
  for (int64_t d = std::ssize(dims) - 1; d >= 0 && stride > 0 && period > stride;
       stride *= dims[d--]) {
    if (period > stride * dims[d]) continue;
    if (period % stride != 0 || dims[d] % (period / stride) != 0) break;
    return PeriodPlace{d, period / stride, stride};
  }
  return std::nullopt;
}

}  // namespace kiln
