#include "cpu/passes/matrices/lower.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "cpu/calls/lapack.h"
#include "cpu/passes/matrices/packing.h"
#include "cpu/routines/matrices/thresholds.h"
#include "ir/backend_config.h"
#include "ir/dims.h"
#include "ir/float_format.h"
#include "ir/status.h"
#include "passes/passes.h"

namespace kiln::cpu {
namespace {

using formula::Value, formula::Values;
using matrices::Problem;
using Operation = TriangularSolveAttrs::Transpose;

Value RowsBelowDiagonal(Value x) {
  const Shape indices = x.shape().WithType(ElementType::kS32);
  return formula::Iota(*x.builder, indices, 1) - formula::Iota(*x.builder, indices, 2);
}

// Builds what replaces one instruction.
class Lowering {
 public:
  Lowering(HloInstruction& op, const Machine& machine)
      : op_(op), machine_(machine), builder_(op.parent()), results_(op.shape().Leaves()) {}

  const absl::Status& status() const { return builder_.status(); }

  // A matrix that is not positive definite gives NaN throughout.
  Value Cholesky() {
    const bool lower = op_.attrs<CholeskyAttrs>().lower;
    auto [factor, info] = Factor(Matrices(0), lower);
    const Value below = RowsBelowDiagonal(factor.parts[0]);
    const Value holds =
        Broadcast(Reshape(Equal(info.parts[0], 0), {info.size()}), below.dims(), {0});
    for (Value& x : factor.parts)
      x = Select(holds, Select(lower ? below >= 0 : below <= 0, x, Like(x, 0)), Like(x, NAN));
    return MatrixResult(0, factor);
  }

  Value TriangularSolve() { return Solve(op_.attrs<TriangularSolveAttrs>()); }

  Value Potrf() {
    const auto [factor, info] = Factor(Matrices(0), Key("uplo") == 'L');
    return Give({MatrixResult(0, factor), info.As(results_[1])});
  }

  Value Trsm() {
    const int64_t trans = Key("trans_x");
    return Give({Solve({.left_side = Key("side") == 'L',
                        .lower = Key("uplo") == 'L',
                        .unit_diagonal = Key("diag") == 'U',
                        .transpose_a = trans == 'N'   ? Operation::kNone
                                       : trans == 'T' ? Operation::kTranspose
                                                      : Operation::kAdjoint})});
  }

  // JAX tests whether `info` is negative, and the maximum shows the simplifier that it is not.
  Value Getrf() {
    const Batch a = Matrices(0);
    const auto r = Run(matrices::Lu, InPanels(a), {a}, machine_);
    return Give({MatrixResult(0, r[0]), r[1].As(results_[1]), Max(r[2].As(results_[2]), 0)});
  }

  Value Geqrf() {
    const Batch a = Matrices(0);
    const auto r = Run(matrices::Qr, ForReflectors(a, InPanels(a)), {a}, machine_);
    return Give({MatrixResult(0, r[0]), r[1].As(results_[1])});
  }

  Value Orgqr() {
    const Batch a = Matrices(0), tau = Vectors(1);
    Problem p = ForReflectors(a, InPanels(a));
    p.count = tau.columns();
    return Give({MatrixResult(0, Run(matrices::HouseholderProduct, p, {a, tau}, machine_)[0])});
  }

  // c q is the adjoint of adjoint(q) adjoint(c).
  Value Ormqr() {
    const bool left = Key("left") != 0;
    const Batch c = left ? Matrices(2) : Matrices(2).Adjoint();
    const Batch product = Reflected(Matrices(0), Vectors(1), c, (Key("transpose") != 0) == left);
    return Give({MatrixResult(0, left ? product : product.Adjoint())});
  }

  Value Syevd() {
    const int64_t n = results_[1].dims().back();
    const bool wants_vectors = Key("mode") == 'V' && IsRead(0);

    const Batch a = Key("uplo") == 'L' ? Matrices(0).Transposed() : Matrices(0).Conjugated();
    Problem p = ForIterations(a);
    if (wants_vectors && n > matrices::kLargestRotatedEigenproblem) return DivideAndConquer(a, p);
    p.count = wants_vectors ? n : 0;
    const auto r = Run(matrices::Eigenvalues, p, {a}, machine_);
    return Give({wants_vectors ? MatrixResult(0, r[3]) : Operand(0),
                 r[1].Cropped(1, n).As(results_[1]), r[2].As(results_[2])});
  }

  // A wide matrix is decomposed as its transpose.
  Value Svd() {
    const bool wants_vectors = Key("mode") != 'N' && (IsRead(2) || IsRead(3));
    const Batch given = Matrices(0);
    const bool is_wide = given.rows() < given.columns();
    const Batch a = is_wide ? given.Transposed() : given;
    const int64_t count = !wants_vectors ? 0 : Key("mode") == 'A' ? a.rows() : a.columns();
    std::vector<Batch> r;
    if (a.columns() > matrices::kLargestRotatedSvd) {
      r = LibrarySvd(a, count);
    } else {
      Problem p = ForReflectors(a, ForIterations(a));
      p.count = count;
      r = Run(matrices::SingularValues, p, {a}, machine_);
    }
    return Give({Operand(0), r[1].As(results_[1]),
                 wants_vectors ? MatrixResult(2, is_wide ? r[4].Conjugated() : r[3]) : Blank(2),
                 wants_vectors ? MatrixResult(3, (is_wide ? r[3] : r[4].Conjugated()).Transposed())
                               : Blank(3),
                 r[2].As(results_[4])});
  }

  Value Gtsv() {
    const Batch b = Matrices(3);
    const bool is_narrow = b.columns() < NativeLanes(machine_);
    const auto r = Run(matrices::TridiagonalSolve, ProblemFor(b, is_narrow, Panels::kOne, machine_),
                       {Vectors(0), Vectors(1), Vectors(2), b}, machine_);
    return Give({r[0].As(results_[0]), r[1].As(results_[1]), r[2].As(results_[2]),
                 MatrixResult(3, r[3]), r[4].As(results_[4])});
  }

 private:
  Value Operand(int64_t i) { return {&builder_, op_.operand(i)}; }
  int64_t Key(std::string_view key) const {
    return ConfigInteger(op_.attrs<CustomCallAttrs>().backend_config, key).value_or(0);
  }

  bool IsRead(int64_t result) const {
    return op_.IsRoot() || std::ranges::any_of(op_.Users(), [&](const HloInstruction* user) {
             return !user->is(Opcode::kGetTupleElement) ||
                    user->attrs<IndexAttrs>().index == result;
           });
  }

  // Those of a LAPACK call lie column by column, under their own dimensions.
  Batch Matrices(int64_t operand) {
    const Value x = Operand(operand);
    const int64_t rows = x.dims()[x.rank() - 2], columns = x.dims().back();
    return op_.is(Opcode::kCustomCall) ? Batch::Of(x, columns, rows).Transposed()
                                       : Batch::Of(x, rows, columns);
  }
  Batch Vectors(int64_t operand) {
    return Batch::Of(Operand(operand), 1, Operand(operand).dims().back());
  }

  Value MatrixResult(int64_t result, const Batch& padded) {
    const Shape& shape = results_[result];
    const Batch x = padded.Cropped(shape.dim(shape.rank() - 2), shape.dims().back());
    return (op_.is(Opcode::kCustomCall) ? x.Transposed() : x).As(shape);
  }

  Value Blank(int64_t result) {
    const Shape& shape = results_[result];
    const Value zeros = formula::Zeros(builder_, shape.WithType(RealType(shape.type())));
    return Batch{Values(IsComplex(shape.type()) ? 2 : 1, zeros)}.As(shape);
  }

  Value Give(const Values& results) {
    return op_.shape().is_tuple() ? Tuple(builder_, results) : results[0];
  }

  Problem InPanels(const Batch& a) const {
    const bool is_small = a.rows() * a.columns() <= matrices::kMostSideBySide;
    return ProblemFor(a, is_small, Panels::kMany, machine_);
  }
  Problem ForIterations(const Batch& a) const {
    const int64_t elements = a.rows() * a.columns();
    Problem p =
        ProblemFor(a, elements <= matrices::kMostIteratedSideBySide, Panels::kOne, machine_);
    if (p.lanes > 1 && elements <= matrices::kMostIteratedInPairs &&
        p.groups >= matrices::kLargeBatch) {
      p.lanes *= 2;
      p.groups = CeilDiv(p.groups, 2);
    }
    return p;
  }

  // Reflectors work down columns, which is where strips should run unless they would be short.
  Problem ForReflectors(const Batch& a, Problem p) const {
    const bool is_tall =
        a.columns() <= matrices::kFewColumns && a.rows() >= matrices::kTallness * a.columns();
    if (p.lanes == 1 && !is_tall) return p;
    p.width = ProblemFor(a.Transposed(), p.lanes > 1, Panels::kOne, machine_).width;
    p.by_columns = 1;
    return p;
  }

  Batch Reflected(const Batch& factors, const Batch& tau, const Batch& c, bool adjoint) {
    const Batch v = factors.Cropped(factors.rows(), tau.columns());
    Problem p = ProblemFor(v, /*is_small=*/false, Panels::kMany, machine_);
    p.count = std::exchange(p.columns, c.columns());
    p.is_conjugated = adjoint;
    return Run(matrices::ApplyReflectors, p, {v, tau, c}, machine_)[0];
  }

  // The results of SingularValues. A tall matrix has those of its R, but for a product with its Q.
  std::vector<Batch> LibrarySvd(const Batch& a, int64_t count) {
    const int64_t m = a.rows(), n = a.columns();
    if (m >= matrices::kTallnessForQr * n) {
      const auto qr = Run(matrices::Qr, InPanels(a), {a}, machine_);
      Batch upper = qr[0].Cropped(n, n);
      for (Value& x : upper.parts) x = Select(RowsBelowDiagonal(x) > 0, Like(x, 0), x);
      std::vector<Batch> r = LibrarySvd(upper, std::min(count, n));
      if (count == 0) return r;
      for (Value& x : r[3].parts) x = PadWithZeros(PadWithZeros(x, 1, 0, m - n), 2, 0, count - n);
      Value& real = r[3].parts[0];
      const Value row = formula::Iota(builder_, real.shape().WithType(ElementType::kS32), 1);
      real = Select(Equal(RowsBelowDiagonal(real), 0) & (row >= static_cast<double>(n)),
                    Like(real, 1), real);
      r[3] = Reflected(qr[0], qr[1], r[3], false);
      return r;
    }
    const int64_t size = a.size(), u_columns = std::max(count, n);
    const Shape matrix(results_[0].type(), {size, m, n});
    const Shape shape = Shape::Tuple(
        {matrix, Shape(results_[1].type(), {size, n}), Shape(matrix.type(), {size, m, u_columns}),
         Shape(matrix.type(), {size, n, n}), Shape(ElementType::kS32, {size})});
    const int mode = count == 0 ? 'N' : count > n ? 'A' : 'S';
    const CustomCallAttrs attrs = {.target = op_.attrs<CustomCallAttrs>().target,
                                   .backend_config = Concat("{mode = ", mode, " : ui8}"),
                                   .in_place = {{0, 0}}};
    const Values r =
        formula::Results({&builder_, builder_.Make(Opcode::kCustomCall, shape,
                                                   {a.Transposed().As(matrix).op}, attrs)});
    return {a, Batch::Of(r[1], 1, n), Batch::Of(r[4], 1, 1),
            Batch::Of(r[2], u_columns, m).Transposed(), Batch::Of(r[3], n, n).Conjugated()};
  }

  // Only the tridiagonal matrix's eigenvectors come from the library.
  Value DivideAndConquer(const Batch& a, const Problem& p) {
    const int64_t n = a.rows();
    const auto r = Run(matrices::Tridiagonalise, p, {a}, machine_);
    const auto row = [&](int64_t i) { return SliceAt(r[2].Cropped(3, n).parts[0], 1, i); };
    const Value d = row(0), unscale = SliceAt(row(2), 1, 0), is_finite = Equal(unscale, unscale);
    const Shape square = a.parts[0].shape();
    const Values solved = Results(d.With(builder_.Make(
        Opcode::kCustomCall,
        Shape::Tuple({d.shape(), square, Shape(ElementType::kS32, {a.size()})}), {d.op, row(1).op},
        CustomCallAttrs{.target = p.is_double ? "lapack_dstedc_ffi" : "lapack_sstedc_ffi"})));
    Batch z = {{Select(Broadcast(is_finite, square.dims(), {0}), solved[1], Like(solved[1], NAN))}};
    if (p.is_complex) z.parts.push_back(Like(solved[1], 0));

    // After a first one that does nothing, the reflectors are those of a QR.
    const auto shifted = [&](Batch x) {
      for (Value& part : x.parts) part = PadWithZeros(part, 2, 1, 0);
      return x;
    };
    const Batch vectors = Reflected(shifted(r[0].Transposed().Cropped(n, n - 1)),
                                    shifted(r[1].Cropped(1, n - 1)), z.Transposed(), false);
    return Give({MatrixResult(0, vectors),
                 Reshape(solved[0] * Broadcast(unscale, d.dims(), {0}), results_[1].dims()),
                 Reshape(Select(is_finite, solved[2], Like(solved[2], -1)), results_[2].dims())});
  }

  // The factor and `info`. A lower factor is the transpose of the transpose's upper one.
  std::pair<Batch, Batch> Factor(const Batch& a, bool lower) {
    const auto r = Run(matrices::Cholesky, InPanels(a), {lower ? a.Transposed() : a}, machine_);
    const Batch factor = r[0].Cropped(a.rows(), a.rows());
    return {lower ? factor.Transposed() : factor, r[1]};
  }

  // x op(t) = b is op(t)^T x^T = b^T.
  Value Solve(const TriangularSolveAttrs& attrs) {
    const Batch t = Matrices(0), b = attrs.left_side ? Matrices(1) : Matrices(1).Transposed();
    const bool is_small = t.rows() * std::max(t.rows(), b.columns()) <= matrices::kMostSideBySide;
    Problem p = ProblemFor(b, is_small, Panels::kMany, machine_);
    p.is_upper = !attrs.lower;
    p.is_transposed = (attrs.transpose_a != Operation::kNone) == attrs.left_side;
    p.is_conjugated = attrs.transpose_a == Operation::kAdjoint;
    p.has_unit_diagonal = attrs.unit_diagonal;
    const Batch x = Run(matrices::TriangularSolve, p, {t, b}, machine_)[0];
    return MatrixResult(0, attrs.left_side ? x : x.Transposed());
  }

  HloInstruction& op_;
  const Machine& machine_;
  Builder builder_;
  const std::vector<Shape> results_;
};

using Method = Value (Lowering::*)();

Method MethodFor(const HloInstruction& op) {
  constexpr std::pair<std::string_view, Method> kRoutines[] = {
      {"geqrf_ffi", &Lowering::Geqrf}, {"gesdd_ffi", &Lowering::Svd},
      {"gesvd_ffi", &Lowering::Svd},   {"getrf_ffi", &Lowering::Getrf},
      {"gtsv_ffi", &Lowering::Gtsv},   {"heevd_ffi", &Lowering::Syevd},
      {"orgqr_ffi", &Lowering::Orgqr}, {"ormqr_ffi", &Lowering::Ormqr},
      {"potrf_ffi", &Lowering::Potrf}, {"syevd_ffi", &Lowering::Syevd},
      {"trsm_ffi", &Lowering::Trsm},   {"ungqr_ffi", &Lowering::Orgqr},
      {"unmqr_ffi", &Lowering::Ormqr},
  };
  if (op.is(Opcode::kCholesky)) return &Lowering::Cholesky;
  if (op.is(Opcode::kTriangularSolve)) return &Lowering::TriangularSolve;
  const auto* call = op.attrs_if<CustomCallAttrs>();
  if (call == nullptr || call->has_side_effect || !call->target.starts_with("lapack_"))
    return nullptr;
  const auto is_empty = [](const HloInstruction* x) { return x->shape().element_count() == 0; };
  if (!PlanLapackCall(op).ok() || std::ranges::any_of(op.operands(), is_empty)) return nullptr;
  if (!std::ranges::all_of(op.shape().elements(), &Shape::is_array)) return nullptr;
  for (const auto& [name, method] : kRoutines) {
    if (call->target.ends_with(name)) return method;
  }
  return nullptr;
}

// Transposes to and from LAPACK's layout cancel, and so do the packings between two algorithms.
absl::Status CleanUp(HloModule& module, const PassOptions& options) {
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto pass : {Simplify, MergeCommonSubexpressions, RemoveDeadCode}) {
      KILN_ASSIGN_OR_RETURN(const bool did, pass(module, options));
      changed |= did;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> LowerLinearAlgebra(HloModule& module, const Machine& machine,
                                        const PassOptions& options) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    for (HloInstruction* op : computation->PostOrder()) {
      const Method method = MethodFor(*op);
      if (method == nullptr) continue;
      changed = true;
      Lowering lowering(*op, machine);
      const Value lowered = (lowering.*method)();
      KILN_RETURN_IF_ERROR(At(*op, lowering.status()));

      op->ReplaceAllUsesWith(lowered.op);
      computation->Remove(op);
    }
  }
  if (changed) KILN_RETURN_IF_ERROR(CleanUp(module, options));
  return changed;
}

}  // namespace kiln::cpu
