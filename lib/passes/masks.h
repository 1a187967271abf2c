// What the passes that read a program's own masks share.
#ifndef KILN_PASSES_MASKS_H_
#define KILN_PASSES_MASKS_H_

#include <optional>

#include "kiln/builder.h"

namespace kiln {

// Past conversions between floats.
Op SkipConverts(Op x);

// The score at or below which a key counts for nothing beside those of `rest`. A second mask may
// leave a row no other key, and then the row averages over all that are not at minus infinity.
double MaskedAt(Op rest);

// A dimension of an array.
struct Axis {
  Op array;
  int64_t dim;
  bool operator==(const Axis&) const = default;
};

// The same in the operand of a reshape, transpose or broadcast, if that has it whole.
std::optional<Axis> AxisBefore(Axis axis);
// As far back as that leads, also through conversions between floats.
Axis FirstAxis(Axis axis);
// The same in `view`, a reshape or transpose of its array, if that keeps it whole.
std::optional<Axis> AxisAfter(Axis axis, Op view);

}  // namespace kiln

#endif  // KILN_PASSES_MASKS_H_
