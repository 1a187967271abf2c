// What each elementwise op does to one element, in the wide types.
#ifndef KILN_INTERPRETER_SCALAR_OPS_H_
#define KILN_INTERPRETER_SCALAR_OPS_H_

#include <cstdint>

#include "interpreter/numbers.h"
#include "kiln/opcode.h"

namespace kiln::interpreter {

struct IntegerFormat {
  int bits;
  bool is_signed;
};

// An op ignores the arguments beyond its operand count. Only the low bits of an integer result
// count, except that a pred is true if any bit is set.
int64_t IntegerOp(Opcode opcode, IntegerFormat format, int64_t a, int64_t b, int64_t c);
double RealOp(Opcode opcode, double a, double b, double c);
Complex ComplexOp(Opcode opcode, Complex a, Complex b, Complex c);

// A number that rounds to `type` as the exact a * b + c would.
double Fma(double a, double b, double c, ElementType type);
// `x` is a value of `type`.
double ReducePrecision(double x, ElementType type, const ReducePrecisionAttrs& attrs);

}  // namespace kiln::interpreter

#endif  // KILN_INTERPRETER_SCALAR_OPS_H_
