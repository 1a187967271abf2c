// Math functions of f32 as inline vector code, with IEEE special values. They are right with and
// without FMA, and whether or not denormals are flushed. docs/numerics.md has their errors.
#ifndef KILN_CODEGEN_MATH_FUNCTIONS_H_
#define KILN_CODEGEN_MATH_FUNCTIONS_H_

#include "codegen/code/code.h"

namespace kiln::codegen {

// exponential.cc: those that networks spend their time in, in f32 throughout.
Value Exp(Value x);
Value Exp2(Value x);
Value Expm1(Value x);
Value Logistic(Value x);
Value Tanh(Value x);
Value Erf(Value x);
Value Log(Value x);
Value Log2(Value x);
Value Log1p(Value x);

// power.cc: on an exponential and a logarithm in f64.
Value Power(Value x, Value y);
Value Cbrt(Value x);
Value Sinh(Value x);
Value Cosh(Value x);
Value Asinh(Value x);
Value Acosh(Value x);
Value Atanh(Value x);

// trigonometric.cc: in f64.
Value Sin(Value x);
Value Cos(Value x);
Value Tan(Value x);
Value Atan2(Value y, Value x);
Value Atan(Value x);
Value Asin(Value x);
Value Acos(Value x);

// remainder.cc: exact, and of f64 too.
Value FloatRemainder(Value x, Value y);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_MATH_FUNCTIONS_H_
