// Eigenvalues of one real tridiagonal matrix, a strip of them at a time.
#ifndef KILN_CPU_ROUTINES_MATRICES_BISECTION_H_
#define KILN_CPU_ROUTINES_MATRICES_BISECTION_H_

#include <cstdint>

#include "cpu/routines/matrices/algorithm.h"

namespace kiln::cpu::matrices {

// Whether it is quicker than the QR iteration, which waits for each rotation.
bool Bisects(const Problem& p);

// The result for a problem's values, with room for whole strips of them.
Array ValuesArray(const Problem& p);

// For each lane of `ranks`, the eigenvalue that has so many below it. The diagonal `d` and the one
// beside it, `e`, are columns of `n` elements.
Value Bisect(const Matrix& d, const Matrix& e, int64_t n, Value ranks);

}  // namespace kiln::cpu::matrices

#endif  // KILN_CPU_ROUTINES_MATRICES_BISECTION_H_
