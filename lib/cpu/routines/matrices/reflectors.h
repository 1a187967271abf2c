// Householder reflectors, I - tau v adjoint(v), as LAPACK stores them: `v` is part of a column, and
// its first element, 1, is implied.
#ifndef KILN_CPU_ROUTINES_MATRICES_REFLECTORS_H_
#define KILN_CPU_ROUTINES_MATRICES_REFLECTORS_H_

#include "cpu/routines/matrices/matrix.h"

namespace kiln::cpu::matrices {

// Finds the reflector whose adjoint takes rows `first` to `end` of column 0 to a real multiple of
// the first. Leaves that multiple and `v` in their place, and returns tau.
Number MakeReflector(const Matrix& column, Value first, Operand end);

// Applies a reflector, in those rows of column 0 of `v`, to a panel from `first_column` on.
void Reflect(const Matrix& panel, Operand first_column, const Matrix& v, Value first, Operand end,
             Number tau);

}  // namespace kiln::cpu::matrices

#endif  // KILN_CPU_ROUTINES_MATRICES_REFLECTORS_H_
