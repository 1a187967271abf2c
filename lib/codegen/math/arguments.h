// How the functions of f32 and of f64 both take their arguments apart.
#ifndef KILN_CODEGEN_MATH_ARGUMENTS_H_
#define KILN_CODEGEN_MATH_ARGUMENTS_H_

#include "codegen/code/code.h"

namespace kiln::codegen {

// x = 2^exponent (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2).
struct LogParts {
  Value exponent, fraction;
  Value scale;  // 2^-exponent, if both x and that are normal.
};

// Where x has no finite logarithm, the exponent is that logarithm and the fraction is finite.
LogParts SplitForLog(Value x);

// x^y from e^(y log |x|), which lacks its sign and some of its special values.
Value FinishPower(Value x, Value y, Value magnitude);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_MATH_ARGUMENTS_H_
