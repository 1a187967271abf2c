// Each factorisation and solve, as ops and calls of generated algorithms, in the layout that suits
// it.
#ifndef KILN_CPU_PASSES_MATRICES_SOLVERS_H_
#define KILN_CPU_PASSES_MATRICES_SOLVERS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cpu/passes/matrices/packing.h"

namespace kiln::cpu {

// Results mean what LAPACK's do, and a vector or `info` is one row. Matrices may come back padded.
class Solvers {
 public:
  explicit Solvers(const Machine& machine) : machine_(machine) {}

  struct Factors {
    Batch factors, info, pivots, tau;
  };
  Factors Cholesky(const Batch& a, bool lower) const;
  Factors Lu(const Batch& a) const;
  Factors Qr(const Batch& a) const;
  Batch HouseholderProduct(const Batch& factors, const Batch& tau) const;
  // That product, or its adjoint, times `c`.
  Batch Reflected(const Batch& factors, const Batch& tau, const Batch& c, bool adjoint) const;

  Batch TriangularSolve(const Batch& t, const Batch& b, const TriangularSolveAttrs& attrs) const;
  // From the three diagonals and the right-hand sides, what becomes of each of them, and `info`.
  std::vector<Batch> TridiagonalSolve(const std::vector<Batch>& system) const;

  // The matrix is left diagonal(values) adjoint(right). Eigenvectors are `left`.
  struct Spectrum {
    Batch values, info, left, right;
  };
  Spectrum Eigenvalues(const Batch& a, bool lower, bool with_vectors) const;
  // `a` is not wide, and `count` is 0 or the number of left vectors. A large one goes to
  // `library_target`.
  Spectrum SingularValues(const Batch& a, int64_t count, const std::string& library_target) const;

 private:
  matrices::Problem InPanels(const Batch& a) const;
  matrices::Problem ForIterations(const Batch& a) const;
  matrices::Problem ForReflectors(const Batch& a, matrices::Problem p) const;
  Spectrum DivideAndConquer(const Batch& a, const matrices::Problem& p) const;
  Spectrum SingularValuesThroughQr(const Batch& a, int64_t count,
                                   const std::string& library_target) const;

  const Machine& machine_;
};

// The row less the column, at each element of one part.
formula::Value RowsBelowDiagonal(formula::Value x);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_MATRICES_SOLVERS_H_
