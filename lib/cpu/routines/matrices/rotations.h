// What eigenvalues and singular values share: scaling, the QR iteration on two real diagonals, and
// sorting. Diagonals are columns, and each vector is a row.
#ifndef KILN_CPU_ROUTINES_MATRICES_ROTATIONS_H_
#define KILN_CPU_ROUTINES_MATRICES_ROTATIONS_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "cpu/routines/matrices/matrix.h"

namespace kiln::cpu::matrices {

// Scales a panel so that its largest element is near 1, and returns the factor that undoes that.
// One that is not finite becomes zero, and its factor is NaN.
Value Normalise(const Matrix& a, int64_t rows);

// It takes (x, y) to (length, 0).
struct Rotation {
  Value cosine, sine, length;
};
// The identity where `applies` is false.
Rotation RotationOf(Value x, Value y, Value applies);
// Of rows `i` and `i + 1`.
void RotateRows(const Matrix& a, Value i, const Rotation& rotation);

// The rows that one iteration works on, which each matrix has of its own.
struct Sweep {
  // The least of them in any matrix, and the last in all.
  Value begin, last;
  // An integer element. It is `last` for a matrix that is only waiting for the others.
  Value first;
};

// Calls `iterate` until all of `e`, which is beside the diagonal `d`, is negligible. Returns
// whether that failed.
Value Diagonalise(const Matrix& d, const Matrix& e, int64_t n,
                  const std::function<void(const Sweep&)>& iterate);

// Sorts `d`, and the rows of `vectors` with it.
void Sort(const Matrix& d, int64_t n, bool ascending, const std::vector<Matrix>& vectors);

// The first `n` rows of `vectors` become the first columns of `to`, which is otherwise the
// identity, or all NaN if `unscale` is. It is stored as `rows` rows.
void SetColumns(const Matrix& to, int64_t rows, const Matrix& vectors, int64_t n, Value unscale);

// -1 for a matrix that was not finite, and 1 for one that failed.
void SetInfo(const Matrix& info, Value unscale, Value failed);

}  // namespace kiln::cpu::matrices

#endif  // KILN_CPU_ROUTINES_MATRICES_ROTATIONS_H_
