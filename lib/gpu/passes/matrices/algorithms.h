// Algorithms on batches of matrices, real or complex. Each trip of their loops works on all of
// every matrix at once.
#ifndef KILN_GPU_PASSES_MATRICES_ALGORITHMS_H_
#define KILN_GPU_PASSES_MATRICES_ALGORITHMS_H_

#include "passes/expand/matrices.h"

namespace kiln::formula {

// Each element's row or column, less the s32[] `k` if there is one.
Value Positions(Value like, int64_t dimension, Value k = {});
// Row or column `k` of each matrix.
inline Value Line(Value a, int64_t dimension, Value k) { return DynamicSlice(a, dimension, k, 1); }
// For each matrix, the rows that its row of `numbers` names.
Value RowsAt(Value a, Value numbers);
// Reduces by a commutative op, and leaves these dimensions with size 1.
Value Fold(Opcode opcode, Value x, const Dims& dimensions);
// `x`, repeated to the shape of `like` and in its type.
inline Value Over(Value x, Value like) { return Stretch(Convert(x, like.type()), like.dims()); }
inline Value RealPart(Value x) { return Apply(Opcode::kReal, {x}); }
inline Value OrZero(Value predicate, Value x) { return Select(predicate, x, Like(x, 0)); }
// As columns.
Value Diagonal(Value a);

// elimination.cc. The first two are what Cholesky and TriangularSolve take.
Value FactorByColumns(Value a);
Value SolveByRows(Value a, Value b, bool unit_diagonal);
// The factors and the pivot rows, counted from 0, as getrf has them.
Values LuByColumns(Value a);
// The order in which a row of such pivots leaves `rows` rows. One that names no row swaps nothing.
Value PermutationOfPivots(Value pivots, int64_t rows);

// orthogonal.cc
// The reflectors below R, and a row of their scales, as geqrf has them.
Values HouseholderQr(Value a);
// The first `columns` of the Q that those stand for.
Value ProductOfReflectors(Value reflectors, Value scales, int64_t columns);

// The values are a column, and `failed` is a pred for each matrix.
struct Spectrum {
  Value values, left, right, failed;
};
// a = left diag(values) right^H, for an `a` that is not wide. `left` has `columns` columns.
Spectrum SingularValues(Value a, int64_t columns);
// Of a Hermitian matrix, in rising order. The vectors are `right`.
Spectrum Eigenvalues(Value a);

}  // namespace kiln::formula

#endif  // KILN_GPU_PASSES_MATRICES_ALGORITHMS_H_
