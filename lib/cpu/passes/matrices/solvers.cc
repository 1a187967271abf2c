#include "cpu/passes/matrices/solvers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/thresholds.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::cpu {
namespace {

using formula::Value, formula::Values;
using matrices::Problem;
using enum ElementType;

// Its matrices lie column by column.
Values CallLibrary(const CustomCallAttrs& attrs, const Values& operands,
                   const std::vector<Shape>& results) {
  return Results(operands[0].With(operands[0].builder->Make(
      Opcode::kCustomCall, Shape::Tuple(results), OpsOf(operands), attrs)));
}

Solvers::Spectrum SingularValuesByLibrary(const Batch& a, int64_t count,
                                          const std::string& target) {
  const int64_t size = a.size(), m = a.rows(), n = a.columns(), u_columns = std::max(count, n);
  const ElementType part = a.parts[0].type();
  const ElementType type = a.parts.size() == 1 ? part : part == kF32 ? kC64 : kC128;
  const Shape matrix(type, {size, m, n});
  const unsigned char mode = count == 0 ? 'N' : count > n ? 'A' : 'S';
  const Values r = CallLibrary({.target = target,
                                .backend_config = Concat("{mode = ", int{mode}, " : ui8}"),
                                .in_place = {{0, 0}}},
                               {a.Transposed().As(matrix)},
                               {matrix, Shape(part, {size, n}), Shape(type, {size, m, u_columns}),
                                Shape(type, {size, n, n}), Shape(kS32, {size})});
  return {Batch::Of(r[1], 1, n), Batch::Of(r[4], 1, 1), Batch::Of(r[2], u_columns, m).Transposed(),
          Batch::Of(r[3], n, n).Conjugated()};
}

}  // namespace

Value RowsBelowDiagonal(Value x) {
  const Shape indices = x.shape().WithType(kS32);
  return formula::Iota(*x.builder, indices, 1) - formula::Iota(*x.builder, indices, 2);
}

Problem Solvers::InPanels(const Batch& a) const {
  return ProblemFor(a, a.rows() * a.columns() <= kMostSideBySide, Panels::kMany, machine_);
}

Problem Solvers::ForIterations(const Batch& a) const {
  const int64_t elements = a.rows() * a.columns();
  Problem p = ProblemFor(a, elements <= kMostIteratedSideBySide, Panels::kOne, machine_);
  if (p.lanes > 1 && elements <= kMostIteratedInPairs && p.groups >= kLargeBatch) {
    p.lanes *= 2;
    p.groups = CeilDiv(p.groups, 2);
  }
  return p;
}

// Reflectors work down columns, which is where strips should run unless they would be short.
Problem Solvers::ForReflectors(const Batch& a, Problem p) const {
  const bool is_tall = a.columns() <= kFewColumns && a.rows() >= kTallness * a.columns();
  if (p.lanes == 1 && !is_tall) return p;
  p.width = ProblemFor(a.Transposed(), p.lanes > 1, Panels::kOne, machine_).width;
  p.by_columns = 1;
  return p;
}

// A lower factor is the transpose of the transpose's upper one.
Solvers::Factors Solvers::Cholesky(const Batch& a, bool lower) const {
  const auto r = Run(matrices::Cholesky, InPanels(a), {lower ? a.Transposed() : a}, machine_);
  const Batch factor = r[0].Cropped(a.rows(), a.rows());
  return {lower ? factor.Transposed() : factor, r[1]};
}

Solvers::Factors Solvers::Lu(const Batch& a) const {
  const auto r = Run(matrices::Lu, InPanels(a), {a}, machine_);
  return {.factors = r[0], .info = r[2], .pivots = r[1]};
}

Solvers::Factors Solvers::Qr(const Batch& a) const {
  const auto r = Run(matrices::Qr, ForReflectors(a, InPanels(a)), {a}, machine_);
  return {.factors = r[0].Cropped(a.rows(), a.columns()), .tau = r[1]};
}

Batch Solvers::HouseholderProduct(const Batch& factors, const Batch& tau) const {
  Problem p = ForReflectors(factors, InPanels(factors));
  p.count = tau.columns();
  return Run(matrices::HouseholderProduct, p, {factors, tau}, machine_)[0];
}

// Both have panels of one width, which the wider decides.
Batch Solvers::Reflected(const Batch& factors, const Batch& tau, const Batch& c,
                         bool adjoint) const {
  const Batch v = factors.Cropped(factors.rows(), tau.columns());
  Problem p =
      ProblemFor(v.columns() > c.columns() ? v : c, /*is_small=*/false, Panels::kMany, machine_);
  p.count = v.columns();
  p.columns = c.columns();
  p.is_conjugated = adjoint;
  return Run(matrices::ApplyReflectors, p, {v, tau, c}, machine_)[0];
}

// x op(t) = b is op(t)^T x^T = b^T.
Batch Solvers::TriangularSolve(const Batch& t, const Batch& b,
                               const TriangularSolveAttrs& attrs) const {
  using Operation = TriangularSolveAttrs::Transpose;
  const Batch sides = attrs.left_side ? b : b.Transposed();
  const bool is_small = t.rows() * std::max(t.rows(), sides.columns()) <= kMostSideBySide;
  Problem p = ProblemFor(sides, is_small, Panels::kMany, machine_);
  p.is_upper = !attrs.lower;
  p.is_transposed = (attrs.transpose_a != Operation::kNone) == attrs.left_side;
  p.is_conjugated = attrs.transpose_a == Operation::kAdjoint;
  p.has_unit_diagonal = attrs.unit_diagonal;
  const Batch x = Run(matrices::TriangularSolve, p, {t, sides}, machine_)[0];
  return attrs.left_side ? x : x.Transposed();
}

std::vector<Batch> Solvers::TridiagonalSolve(const std::vector<Batch>& system) const {
  const bool is_narrow = system[3].columns() < NativeLanes(machine_);
  return Run(matrices::TridiagonalSolve, ProblemFor(system[3], is_narrow, Panels::kOne, machine_),
             system, machine_);
}

Solvers::Spectrum Solvers::Eigenvalues(const Batch& a, bool lower, bool with_vectors) const {
  const Batch transposed = lower ? a.Transposed() : a.Conjugated();
  const int64_t n = a.rows();
  Problem p = ForIterations(a);
  if (with_vectors && n > kLargestRotated) return DivideAndConquer(transposed, p);
  p.count = with_vectors ? n : 0;
  const auto r = Run(matrices::Eigenvalues, p, {transposed}, machine_);
  return {r[1].Cropped(1, n), r[2], with_vectors ? r[3] : Batch()};
}

// Only the tridiagonal matrix goes to the library.
Solvers::Spectrum Solvers::DivideAndConquer(const Batch& a, const Problem& p) const {
  const int64_t n = a.rows();
  const auto r = Run(matrices::Tridiagonalise, p, {a}, machine_);
  const auto row = [&](int64_t i) { return SliceAt(r[2].Cropped(3, n).parts[0], 1, i); };
  const Value d = row(0), unscale = SliceAt(row(2), 1, 0), is_finite = Equal(unscale, unscale);
  const Shape square = a.parts[0].shape();
  const Values solved =
      CallLibrary({.target = p.is_double ? "lapack_dstedc_ffi" : "lapack_sstedc_ffi"}, {d, row(1)},
                  {d.shape(), square, Shape(kS32, {a.size()})});
  Batch z = {{Select(Broadcast(is_finite, square.dims(), {0}), solved[1], Like(solved[1], NAN))}};
  if (p.is_complex) z.parts.push_back(Like(solved[1], 0));

  // After a first one that does nothing, the reflectors are those of a QR.
  const auto shifted = [&](Batch x) {
    for (Value& part : x.parts) part = PadWithZeros(part, 2, 1, 0);
    return x;
  };
  return {Batch::Of(solved[0] * Broadcast(unscale, d.dims(), {0}), 1, n),
          Batch::Of(Select(is_finite, solved[2], Like(solved[2], -1)), 1, 1),
          Reflected(shifted(r[0].Transposed().Cropped(n, n - 1)), shifted(r[1].Cropped(1, n - 1)),
                    z.Transposed(), /*adjoint=*/false)};
}

Solvers::Spectrum Solvers::SingularValues(const Batch& a, int64_t count,
                                          const std::string& library_target) const {
  const int64_t m = a.rows(), n = a.columns();
  if (m >= kTallnessForQr * n && m > kShortSvd && std::max(n, count) > kNarrowSvd)
    return SingularValuesThroughQr(a, count, library_target);
  if (n > (count > 0 ? kLargestRotated : kLargestBidiagonalised))
    return SingularValuesByLibrary(a, count, library_target);
  Problem p = ForReflectors(a, ForIterations(a));
  p.count = count;
  const auto r = Run(matrices::SingularValues, p, {a}, machine_);
  if (count == 0) return {r[1].Cropped(1, n), r[2]};
  return {r[1], r[2], r[3].Cropped(m, count), r[4]};
}

// The left vectors are Q times those of R, with the identity after them.
Solvers::Spectrum Solvers::SingularValuesThroughQr(const Batch& a, int64_t count,
                                                   const std::string& library_target) const {
  const int64_t m = a.rows(), n = a.columns();
  const Factors qr = Qr(a);
  Batch r = qr.factors.Cropped(n, n);
  for (Value& x : r.parts) x = Select(RowsBelowDiagonal(x) > 0, Like(x, 0), x);
  Spectrum svd = SingularValues(r, std::min(count, n), library_target);
  if (count == 0) return svd;
  for (Value& x : svd.left.parts) x = PadWithZeros(PadWithZeros(x, 1, 0, m - n), 2, 0, count - n);
  Value& real = svd.left.parts[0];
  const Value row = formula::Iota(*real.builder, real.shape().WithType(kS32), 1);
  real = Select(Equal(RowsBelowDiagonal(real), 0) & (row >= static_cast<double>(n)), Like(real, 1),
                real);
  svd.left = Reflected(qr.factors, qr.tau, svd.left, /*adjoint=*/false);
  return svd;
}

}  // namespace kiln::cpu
