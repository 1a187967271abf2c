// What each algorithm on matrices declares: its arrays, and the stages that work on them.
#ifndef KILN_CPU_ROUTINES_MATRICES_ALGORITHM_H_
#define KILN_CPU_ROUTINES_MATRICES_ALGORITHM_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "cpu/routines/matrices/matrix.h"

namespace kiln::cpu::matrices {

struct Problem {
  // Of a number: whether it has two parts, and whether each is an f64.
  int64_t is_complex = 0, is_double = 0;
  // The batch is in groups of `lanes` matrices, which lie side by side.
  int64_t groups = 1, lanes = 1;
  // Of the matrix that is worked on, and of its panels.
  int64_t rows = 1, columns = 1, width = 1;
  // Whether it is stored as its transpose, in one panel, which only some algorithms allow.
  int64_t by_columns = 0;
  // The reflectors that are given, or the vectors that are wanted.
  int64_t count = 0;
  // How a triangular matrix, or a product of reflectors, is to be read.
  int64_t is_upper = 0, is_transposed = 0, is_conjugated = 0, has_unit_diagonal = 0;

  int64_t panels() const { return by_columns ? 1 : (columns + width - 1) / width; }
};

// Each part of one is stored as [groups, panels, rows, width, lanes]. Those that are no input start
// out with any contents.
struct Array {
  enum Role : uint8_t {
    kIn,
    kInOut,
    kOut,
    kWork,
  } role;
  enum Kind : uint8_t { kNumbers, kReals, kIntegers } kind;
  int64_t rows, width, panels = 1;
  // If so, those numbers are of its transpose, which is what is stored.
  bool is_transposed = false;
};

// An array that is laid out as the problem's matrix is.
inline Array MainArray(Array::Role role, const Problem& p) {
  return {role,    Array::kNumbers, p.by_columns ? p.columns : p.rows,
          p.width, p.panels(),      p.by_columns != 0};
}

// One piece of one step, for one group of matrices.
struct Piece {
  // One for each of the algorithm's arrays.
  std::vector<Matrix> arrays;
  Value step, number;
  // A matrix of the running thread's own.
  std::function<Matrix(Array::Kind kind, int64_t rows, int64_t width)> scratch;
};

struct Stage {
  void (*emit)(const Problem& problem, const Piece& piece);
  // They may run in any order and at the same time. If it shrinks, each step has one fewer.
  int64_t pieces = 1;
  bool shrinks = false;
};

// Stages that run in turn, `steps` times.
struct Phase {
  std::vector<Stage> stages;
  int64_t steps = 1;
};

// It has no phases if the problem is not one that it solves.
struct Algorithm {
  std::vector<Array> arrays;
  std::vector<Phase> phases;
  // For one matrix, roughly, as if its numbers were real.
  double multiply_adds = 0;
};

// Results mean what LAPACK's do. `info` and vectors are matrices of one row.

// a -> (u, info), where a = adjoint(u) u. Only the upper triangle is read or changed.
Algorithm Cholesky(const Problem& problem);
// a -> (factors, pivots, info).
Algorithm Lu(const Problem& problem);
// (t, b) -> x, where t x = b. Here `t` is one panel of exactly its own width.
Algorithm TriangularSolve(const Problem& problem);
// a -> (factors, tau).
Algorithm Qr(const Problem& problem);
// (factors, tau) -> q.
Algorithm HouseholderProduct(const Problem& problem);
// (factors, tau, c) -> q c, or adjoint(q) c if `is_conjugated`. The problem's matrix is `c`, and
// there is one to a group.
Algorithm ApplyReflectors(const Problem& problem);
// The upper triangle of a Hermitian matrix's transpose -> (eigenvalues, info, eigenvectors unless
// `count` is 0). There is one panel, with as many rows as its width.
Algorithm Eigenvalues(const Problem& problem);
// The same input -> (reflectors, each in a row and from beside the diagonal on; rows of which the
// first is tau; and three rows: the diagonal, the one beside it, and the factor by which both are
// to be multiplied, which is NaN unless the matrix was finite).
Algorithm Tridiagonalise(const Problem& problem);
// a -> (s, info, and unless `count` is 0, so many columns of u and all of v). There is one panel,
// and no fewer rows than columns.
Algorithm SingularValues(const Problem& problem);
// (the three diagonals as rows, b) -> (the same of u, x, info).
Algorithm TridiagonalSolve(const Problem& problem);

}  // namespace kiln::cpu::matrices

#endif  // KILN_CPU_ROUTINES_MATRICES_ALGORITHM_H_
