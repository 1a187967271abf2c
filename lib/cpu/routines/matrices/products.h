// The two steps in which large factorisations spend nearly all their time, on register tiles. A
// tile holds one strip of a few rows, and multiplies elements of `a` by strips of other rows.
#ifndef KILN_CPU_ROUTINES_MATRICES_PRODUCTS_H_
#define KILN_CPU_ROUTINES_MATRICES_PRODUCTS_H_

#include <functional>

#include "cpu/routines/matrices/matrix.h"

namespace kiln::cpu::matrices {

// With strips as wide as a tile's should be.
Matrix ForTiles(const Matrix& a);

// c -= a b, in one panel. The depth should be short enough for `b` to stay in the nearest cache.
void SubtractProduct(const Matrix& c, const Matrix& a, const Matrix& b, Operand rows,
                     Operand depth);

// Forward substitution in one panel. From each row i among `rows`, subtracts a(i, k) times each
// earlier row k among `solved`; then, if it is among those itself, calls `finish`, which may scale
// it.
//
// Requires: `rows` begins no earlier than `solved`, and `first_column` starts a strip.
void Substitute(const Matrix& a, const Matrix& x, const Range& solved, const Range& rows,
                const std::function<void(Value row)>& finish, Operand first_column = 0);

}  // namespace kiln::cpu::matrices

#endif  // KILN_CPU_ROUTINES_MATRICES_PRODUCTS_H_
