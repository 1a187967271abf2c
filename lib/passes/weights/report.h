// Telling the user what became of each weight.
#ifndef KILN_PASSES_WEIGHTS_REPORT_H_
#define KILN_PASSES_WEIGHTS_REPORT_H_

#include <string>
#include <vector>

#include "kiln/shape.h"

namespace kiln {

struct WeightOutcome {
  std::string name;
  Shape shape;
  std::string format;
  int64_t bytes_before = 0, bytes_after = 0;
  // The root of the mean square of its change, as a share of its own.
  double error = 0;
};

// The totals, and a line for each kind of weight. Names that differ only in their numbers share
// one, with a * for each of those.
std::string Report(const std::vector<WeightOutcome>& outcomes);

}  // namespace kiln

#endif  // KILN_PASSES_WEIGHTS_REPORT_H_
