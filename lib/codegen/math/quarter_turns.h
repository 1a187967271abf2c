// Reduces an angle of any size, by Payne and Hanek's method.
#ifndef KILN_CODEGEN_MATH_QUARTER_TURNS_H_
#define KILN_CODEGEN_MATH_QUARTER_TURNS_H_

#include "codegen/math/pair.h"

namespace kiln::codegen {

// x = n pi/2 + rest, where `rest` is within pi/4. Only the two lowest bits of `n`, a kU64, count.
struct QuarterTurns {
  Value n;
  Pair rest;
};

// `x` is a scalar of at least 1 in magnitude. The rest of an infinity is NaN.
QuarterTurns QuarterTurnsOf(Value x);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_MATH_QUARTER_TURNS_H_
