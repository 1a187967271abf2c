// Math functions of f64, under the contract of those for f32 in ../functions.h. There is no wider
// type to fall back on, so the steps that would lose bits are done on pairs.
#ifndef KILN_CODEGEN_MATH_F64_FUNCTIONS_H_
#define KILN_CODEGEN_MATH_F64_FUNCTIONS_H_

#include "codegen/math/pair.h"

namespace kiln::codegen::f64 {

// ln 2 in two parts. The first is short, so that its product with any exponent is exact.
inline constexpr double kLn2High = 0x1.62e42fefa38p-1, kLn2Low = 5.497923018708371e-14;

// Below this, an odd function that is x + O(x^3) rounds to x.
inline constexpr double kNegligibleCube = 0x1p-27;

// Such a function, from its value at |x|.
inline Value OddAndNearIdentity(Value x, Value magnitude) {
  return Select(Abs(x) < kNegligibleCube, x, CopySign(magnitude, x));
}

// exponential.cc
Value Exp(Value x);
Value Exp2(Value x);
Value Expm1(Value x);
Value Logistic(Value x);
Value Sinh(Value x);
Value Cosh(Value x);
Value Tanh(Value x);
Value Erf(Value x);
// Exact if the result is an f64, as far as `x` is exact.
Value ExpOfPair(Pair x);

// logarithm.cc
Value Log(Value x);
Value Log2(Value x);
Value Log1p(Value x);
Value Asinh(Value x);
Value Acosh(Value x);
Value Atanh(Value x);
Value Power(Value x, Value y);
Value Cbrt(Value x);

// trigonometric.cc
Value Sin(Value x);
Value Cos(Value x);
Value Tan(Value x);
Value Atan2(Value y, Value x);
Value Atan(Value x);
Value Asin(Value x);
Value Acos(Value x);

}  // namespace kiln::codegen::f64

#endif  // KILN_CODEGEN_MATH_F64_FUNCTIONS_H_
