// Elementwise functions of complex numbers, as formulas on their parts.
#ifndef KILN_PASSES_EXPAND_COMPLEX_MATH_H_
#define KILN_PASSES_EXPAND_COMPLEX_MATH_H_

#include <vector>

#include "kiln/formula.h"

namespace kiln::formula {

struct Complex {
  Value re, im;
};

// Any elementwise op from complex operands to a complex result, convert and select aside. Nothing
// overflows or cancels where the result does not, and signed zeros choose the side of a branch cut.
Complex ApplyToComplex(Opcode opcode, const std::vector<Complex>& operands);

Value Magnitude(Complex z);
// Orders by real part and then by imaginary part.
Value Compare(Complex a, Complex b, Comparison direction);
Complex Select(Value predicate, Complex on_true, Complex on_false);

}  // namespace kiln::formula

#endif  // KILN_PASSES_EXPAND_COMPLEX_MATH_H_
