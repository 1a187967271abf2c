// A dot of complex arrays as dots of real ones.
#ifndef KILN_PASSES_EXPAND_COMPLEX_DOT_H_
#define KILN_PASSES_EXPAND_COMPLEX_DOT_H_

#include <optional>

#include "passes/expand/complex_math.h"

namespace kiln::formula {

// In a way that reads the larger operand once and as it lies, if that beats four dots of parts.
// The operands' parts have the result's type.
std::optional<Complex> DotInOnePass(Complex lhs, Complex rhs, const DotAttrs& attrs);

}  // namespace kiln::formula

#endif  // KILN_PASSES_EXPAND_COMPLEX_DOT_H_
