// Choosing the integers and scales that stand for float weights.
#ifndef KILN_PASSES_WEIGHTS_ROUNDING_H_
#define KILN_PASSES_WEIGHTS_ROUNDING_H_

#include "kiln/literal.h"

namespace kiln {

struct Rounded {
  // Of type s4 or s8, with the dimensions of the groups.
  Literal codes;
  // A bf16 for each group.
  Literal scales;
  // The sums of the squares of the weights, and of what they have moved by.
  double squares = 0, squared_error = 0;
};

// `groups` is a finite f32 matrix, of which each row gets a scale. No code times its scale exceeds
// `largest`.
Rounded RoundGroups(const Literal& groups, ElementType type, double largest);

}  // namespace kiln

#endif  // KILN_PASSES_WEIGHTS_ROUNDING_H_
