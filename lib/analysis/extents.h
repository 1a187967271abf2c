// The part of an array that is needed, in terms that no reshape changes.
#ifndef KILN_ANALYSIS_EXTENTS_H_
#define KILN_ANALYSIS_EXTENTS_H_

#include <cstdint>
#include <optional>

#include "kiln/shape.h"

namespace kiln {

// An extent says that an element is not needed unless its row-major offset, modulo a period, is
// below some size. This is where such a period lies among an array's dimensions.
struct PeriodPlace {
  int64_t dim;
  // The period in steps of that dimension, whose size it divides, and the elements in one step.
  int64_t steps, stride;
};

// Nothing if the period cuts across a dimension.
std::optional<PeriodPlace> PlaceOfPeriod(int64_t period, const Dims& dims);

}  // namespace kiln

#endif  // KILN_ANALYSIS_EXTENTS_H_
