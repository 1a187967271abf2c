// What is known of a loop's trips before it runs. Loops are as VisitControlFlow leaves them.
#ifndef KILN_PASSES_CONTROL_TRIPS_H_
#define KILN_PASSES_CONTROL_TRIPS_H_

#include <cstdint>
#include <optional>

#include "kiln/instruction.h"

namespace kiln {

// An integer that is `first` on the first trip, and `step` more on each of the others.
struct Progression {
  int64_t first = 0, step = 0;
  int64_t At(int64_t trip) const { return first + trip * step; }
  bool operator==(const Progression&) const = default;
};

// Of a loop that counts up by one between constants, as a scan does. Zero for any other.
int64_t TripCount(const HloInstruction& loop);

// The values of `x`, a scalar in the body of such a loop, if it is made of counters and constants.
std::optional<Progression> ProgressionOf(const HloInstruction& loop, HloInstruction* x);

}  // namespace kiln

#endif  // KILN_PASSES_CONTROL_TRIPS_H_
