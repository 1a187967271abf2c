#include "cpu/passes/matrices/lower.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "cpu/calls/lapack.h"
#include "cpu/passes/matrices/solvers.h"
#include "ir/backend_config.h"
#include "ir/dims.h"
#include "ir/float_format.h"
#include "ir/status.h"
#include "passes/passes.h"

namespace kiln::cpu {
namespace {

using formula::Value, formula::Values;

// Builds what replaces one instruction.
class Lowering {
 public:
  Lowering(HloInstruction& op, const Machine& machine)
      : op_(op), solvers_(machine), builder_(op.parent()), results_(op.shape().Leaves()) {}

  const absl::Status& status() const { return builder_.status(); }

  // A matrix that is not positive definite gives NaN throughout.
  Value Cholesky() {
    const bool lower = op_.attrs<CholeskyAttrs>().lower;
    Solvers::Factors r = solvers_.Cholesky(Matrices(0), lower);
    const Value below = RowsBelowDiagonal(r.factors.parts[0]);
    const Value holds =
        Broadcast(Reshape(Equal(r.info.parts[0], 0), {r.info.size()}), below.dims(), {0});
    for (Value& x : r.factors.parts)
      x = Select(holds, Select(lower ? below >= 0 : below <= 0, x, Like(x, 0)), Like(x, NAN));
    return MatrixResult(0, r.factors);
  }

  Value TriangularSolve() { return Solve(op_.attrs<TriangularSolveAttrs>()); }

  Value Potrf() {
    const auto r = solvers_.Cholesky(Matrices(0), Key("uplo") == 'L');
    return Give({MatrixResult(0, r.factors), r.info.As(results_[1])});
  }

  Value Trsm() {
    using enum TriangularSolveAttrs::Transpose;
    const int64_t trans = Key("trans_x");
    return Give({Solve({.left_side = Key("side") == 'L',
                        .lower = Key("uplo") == 'L',
                        .unit_diagonal = Key("diag") == 'U',
                        .transpose_a = trans == 'N'   ? kNone
                                       : trans == 'T' ? kTranspose
                                                      : kAdjoint})});
  }

  // JAX tests whether `info` is negative, and the maximum shows the simplifier that it is not.
  Value Getrf() {
    const auto r = solvers_.Lu(Matrices(0));
    return Give(
        {MatrixResult(0, r.factors), r.pivots.As(results_[1]), Max(r.info.As(results_[2]), 0)});
  }

  Value Geqrf() {
    const auto r = solvers_.Qr(Matrices(0));
    return Give({MatrixResult(0, r.factors), r.tau.As(results_[1])});
  }

  Value Orgqr() {
    const Batch factors = Matrices(0);
    return Give({MatrixResult(0, solvers_.HouseholderProduct(factors, Vectors(1)))});
  }

  // c q is the adjoint of adjoint(q) adjoint(c).
  Value Ormqr() {
    const bool left = Key("left") != 0, adjoint = (Key("transpose") != 0) == left;
    const Batch factors = Matrices(0), tau = Vectors(1),
                c = left ? Matrices(2) : Matrices(2).Adjoint();
    const Batch product = solvers_.Reflected(factors, tau, c, adjoint);
    return Give({MatrixResult(0, left ? product : product.Adjoint())});
  }

  Value Syevd() {
    const bool with_vectors = Key("mode") == 'V' && IsRead(0);
    const auto r = solvers_.Eigenvalues(Matrices(0), Key("uplo") == 'L', with_vectors);
    return Give({with_vectors ? MatrixResult(0, r.left) : Operand(0), r.values.As(results_[1]),
                 r.info.As(results_[2])});
  }

  // A wide matrix is decomposed as its transpose.
  Value Svd() {
    const bool with_vectors = Key("mode") != 'N' && (IsRead(2) || IsRead(3));
    const Batch given = Matrices(0);
    const bool is_wide = given.rows() < given.columns();
    const Batch a = is_wide ? given.Transposed() : given;
    const int64_t count = !with_vectors ? 0 : Key("mode") == 'A' ? a.rows() : a.columns();
    const auto r = solvers_.SingularValues(a, count, op_.attrs<CustomCallAttrs>().target);
    return Give({Operand(0), r.values.As(results_[1]),
                 with_vectors ? MatrixResult(2, is_wide ? r.right.Conjugated() : r.left) : Blank(2),
                 with_vectors ? MatrixResult(3, is_wide ? r.left.Transposed() : r.right.Adjoint())
                              : Blank(3),
                 r.info.As(results_[4])});
  }

  Value Gtsv() {
    const auto r = solvers_.TridiagonalSolve({Vectors(0), Vectors(1), Vectors(2), Matrices(3)});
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

  Value Solve(const TriangularSolveAttrs& attrs) {
    const Batch t = Matrices(0);
    return MatrixResult(0, solvers_.TriangularSolve(t, Matrices(1), attrs));
  }

  HloInstruction& op_;
  const Solvers solvers_;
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
