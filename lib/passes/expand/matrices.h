// Batches of matrices as formulas, and what factorisations and solves share.
#ifndef KILN_PASSES_EXPAND_MATRICES_H_
#define KILN_PASSES_EXPAND_MATRICES_H_

#include <cstdint>

#include "kiln/formula.h"

namespace kiln::formula {

// Matrices are worked on as arrays [batch, row, column], of at least 32 bits.
inline constexpr int64_t kRow = 1, kColumn = 2;
Value AsBatch(Value x);
Value FromBatch(Value x, const Shape& shape);

inline int64_t Size(Value x, int64_t dimension) {
  return x.op != nullptr ? x.dims()[dimension] : 1;
}
inline Value Transposed(Value x) { return Transpose(x, {0, kColumn, kRow}); }
Value Conjugate(Value x);
inline Value Adjoint(Value x) { return Conjugate(Transposed(x)); }
// Repeats `x` along its dimensions of size 1.
Value Stretch(Value x, const Dims& dims);

// `x`, with the values of `a` and `b` in each other's place.
inline Value Exchange(Value x, Value a, Value b) {
  return Select(Equal(x, a), b, Select(Equal(x, b), a, x));
}

// NaN unless the pivot is positive. It spreads to every later pivot.
Value RootOfPivot(Value pivot);

// The two ops, from algorithms on batches that read only the lower triangle of `a`. One gives the L
// of a = L L^H, and the other solves a x = b.
Value Cholesky(Value a, bool lower, Value (*factor)(Value a));
Value TriangularSolve(Value a, Value b, const TriangularSolveAttrs& attrs,
                      Value (*solve_lower)(Value a, Value b, bool unit_diagonal));

}  // namespace kiln::formula

#endif  // KILN_PASSES_EXPAND_MATRICES_H_
