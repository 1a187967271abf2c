// Householder reflectors, I - tau v adjoint(v), as LAPACK stores them: `v` is part of a column, and
// its first element, 1, is implied.
//
// Where a matrix is a transposed view, strips run down its columns. Those must then be zero from
// their `end` to that of its strip.
#ifndef KILN_CPU_ROUTINES_MATRICES_REFLECTORS_H_
#define KILN_CPU_ROUTINES_MATRICES_REFLECTORS_H_

#include "cpu/routines/matrices/matrix.h"

namespace kiln::cpu::matrices {

// Finds the reflector whose adjoint takes rows `first` to `end` of column 0 to a real multiple of
// the first. Leaves that multiple and `v` in their place, and returns tau.
Number MakeReflector(const Matrix& column, Value first, Operand end);

// Applies a reflector, in those rows of column 0 of `v`, to the last columns of a panel. If that is
// a transposed view of one matrix, so is `v`.
void Reflect(const Matrix& panel, const Range& columns, const Matrix& v, Value first, Operand end,
             Number tau);

}  // namespace kiln::cpu::matrices

#endif  // KILN_CPU_ROUTINES_MATRICES_REFLECTORS_H_
