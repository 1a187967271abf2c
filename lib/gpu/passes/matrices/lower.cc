#include "gpu/passes/matrices/lower.h"

#include <algorithm>

#include "gpu/passes/matrices/algorithms.h"
#include "ir/backend_config.h"
#include "ir/dims.h"
#include "ir/float_format.h"
#include "passes/calls/lapack_keys.h"
#include "passes/expand/expansions.h"

namespace kiln::formula {
namespace {

// A call to LAPACK or to CUDA's libraries. Each routine gives its results as batches, or none if
// the call is not as it needs.
class LibraryCall {
 public:
  explicit LibraryCall(const Site& site)
      : site_(site), call_(site.instruction), results_(site.shape().Leaves()) {}

  Value Lower() const {
    Values results = Results();
    if (results.size() != results_.size()) return site_.Unchanged();
    for (size_t i = 0; i < results.size(); ++i) {
      const Shape &given = results[i].shape(), &wanted = results_[i];
      if (given.type() != wanted.type() || given.element_count() != wanted.element_count())
        return site_.Unchanged();
      results[i] = Reshape(Transposed(results[i]), wanted.dims());
    }
    const Value whole = site_.shape().is_tuple() ? Tuple(site_.builder, results) : results[0];
    return whole.shape() == site_.shape() ? whole : site_.Unchanged();
  }

 private:
  Values Results() const {
    const auto fits = [&](Op x) {
      return x->type() == call_.operand(0)->type() && x->shape().rank() > 0 &&
             x->shape().element_count() > 0;
    };
    if (call_.operand_count() == 0 || !std::ranges::all_of(call_.operands(), fits) ||
        call_.attrs<CustomCallAttrs>().has_side_effect)
      return {};
    if (Is("cu_lu_pivots_to_permutation", 1)) return Permutation(site_.operand(0));
    if (Is("cusparse_gtsv2_ffi", 4)) return Tridiagonal(/*perturbs=*/false);
    if (Is("cu_tridiagonal_solve_perturbed", 4)) return Tridiagonal(/*perturbs=*/true);
    const Dims& dims = call_.operand(0)->dims();
    if (dims.size() < 2 || !IsLapackType(call_.operand(0)->type())) return {};
    const bool is_square = dims.rbegin()[0] == dims.rbegin()[1];
    if (IsRoutine("potrf", 1) && is_square) return Potrf(Matrices(0));
    if (IsRoutine("trsm", 2) && is_square) return Trsm(Matrices(0));
    if (IsRoutine("getrf", 1)) return Getrf(Matrices(0));
    if (IsRoutine("geqrf", 1)) return HouseholderQr(Matrices(0));
    if (IsRoutine("orgqr", 2) || IsRoutine("ungqr", 2)) return Orgqr(Matrices(0));
    if ((IsRoutine("syevd", 1) || IsRoutine("heevd", 1)) && is_square) return Syevd(Matrices(0));
    if (IsRoutine("gesdd", 1) || IsRoutine("gesvd", 1))
      return Svd(Key("transposed") == 1 ? Transposed(AsBatch(site_.operand(0))) : Matrices(0),
                 Adjoint);
    if (IsRoutine("gesvdj", 1) || IsRoutine("gesvdp", 1))
      return Svd(Matrices(0), [](Value v) { return v; });
    return {};
  }

  static bool IsLapackType(ElementType type) {
    return RealType(type) == ElementType::kF32 || RealType(type) == ElementType::kF64;
  }
  bool Is(std::string_view target, int64_t operands) const {
    return call_.operand_count() == operands && call_.attrs<CustomCallAttrs>().target == target;
  }
  bool IsRoutine(std::string_view routine, int64_t operands) const {
    return Is(Concat("cusolver_", routine, "_ffi"), operands) ||
           (call_.operand_count() == operands && CallsLapack(call_, routine));
  }

  // LAPACK's keys are letters, where cuSOLVER's are flags.
  std::optional<int64_t> Key(std::string_view name) const {
    return ConfigInteger(call_.attrs<CustomCallAttrs>().backend_config, name);
  }
  std::optional<int> LowerTriangle() const {
    if (const auto lower = Key("lower")) return *lower != 0 ? 1 : 0;
    return Choice(call_, "uplo", "UL");
  }
  enum : uint8_t { kNone, kThin, kAll };
  std::optional<int> SingularVectors() const {
    const auto any = Key("compute_uv"), all = Key("full_matrices");
    if (any && all) return *any == 0 ? kNone : *all == 0 ? kThin : kAll;
    return Choice(call_, "mode", "NSA");
  }

  // They lie column by column, under their own dimensions.
  Value Matrices(int64_t operand) const {
    const Value x = AsBatch(site_.operand(operand));
    return Transposed(Reshape(x, {Size(x, 0), Size(x, kColumn), Size(x, kRow)}));
  }

  // The position from 1 of the first in a column that fails, or 0.
  static Value FirstOf(Value fails) {
    const Value numbers = Positions(fails, kRow) + 1;
    const auto none = static_cast<double>(Size(fails, kRow) + 1);
    const Value first = Fold(Opcode::kMinimum, Select(fails, numbers, Like(numbers, none)), {kRow});
    return OrZero(first < none, first);
  }

  // LAPACK leaves the other triangle as it was.
  Values Potrf(Value a) const {
    const std::optional<int> lower = LowerTriangle();
    if (!lower) return {};
    const auto oriented = [&](Value x) { return *lower == 1 ? x : Transposed(x); };
    const Value l =
        AreTiny(a.shape()) ? PartialCholesky(oriented(a), true) : FactorByColumns(oriented(a));
    return {oriented(Select(Positions(l, kRow) >= Positions(l, kColumn), l, oriented(a))),
            FirstOf(~(RealPart(Diagonal(l)) > 0))};
  }

  Values Trsm(Value a) const {
    const std::optional<TriangularSolveAttrs> attrs = SolveOfTrsm(call_);
    if (!attrs || site_.operand(1).rank() < 2) return {};
    const Value b = Matrices(1);
    if (Size(b, 0) != Size(a, 0) || Size(b, attrs->left_side ? kRow : kColumn) != Size(a, kRow))
      return {};
    return {TriangularSolve(a, b, *attrs, SolveByRows)};
  }

  static Values Getrf(Value a) {
    if (Size(a, kRow) == Size(a, kColumn) && IsFloat(a.type()) && AreTiny(a.shape())) {
      const Values lu = PivotedLu(a);
      return {lu[0], Stack({lu[1]}, kRow), Reshape(lu[2], {Size(a, 0), 1, 1})};
    }
    const Values lu = LuByColumns(a);
    return {lu[0], lu[1] + 1, FirstOf(Equal(Diagonal(lu[0]), 0))};
  }

  Values Permutation(Value pivots) const {
    const int64_t count = pivots.dims().back(), batch = pivots.shape().element_count() / count;
    const int64_t rows = results_[0].element_count() / batch;
    if (pivots.type() != ElementType::kS32 || rows < count) return {};
    return {PermutationOfPivots(Reshape(pivots, {batch, 1, count}), rows)};
  }

  Values Tridiagonal(bool perturbs) const {
    Values in = site_.operands();
    if (in[3].rank() < 2 || !IsLapackType(in[3].type())) return {};
    in[3] = Reshape(Matrices(3), in[3].dims());
    const Expanded x = SolveTridiagonal(in, in[3].shape(), perturbs);
    return x.ok() ? Values{AsBatch(*x)} : Values{};
  }

  Values Orgqr(Value a) const {
    const Value scales = site_.operand(1);
    const int64_t count = scales.dims().back();
    if (scales.shape().element_count() != Size(a, 0) * count || count > Size(a, kColumn) ||
        Size(a, kColumn) > Size(a, kRow))
      return {};
    return {ProductOfReflectors(a, Reshape(scales, {Size(a, 0), 1, count}), Size(a, kColumn))};
  }

  Values Syevd(Value a) const {
    const std::optional<int> lower = LowerTriangle();
    if (!lower) return {};
    const Value below = Positions(a, kRow) - Positions(a, kColumn);
    const Spectrum x =
        Eigenvalues(Select(Equal(below, 0), Over(RealPart(a), a),
                           Select(*lower == 1 ? below > 0 : below < 0, a, Adjoint(a))));
    return {x.right, x.values, Convert(x.failed, ElementType::kS32)};
  }

  // A wide matrix is decomposed as its adjoint. Routines differ in the `form` that they give V.
  Values Svd(Value given, Value (*form)(Value v)) const {
    const std::optional<int> vectors = SingularVectors();
    if (!vectors || results_.size() != 5) return {};
    const bool is_wide = Size(given, kRow) < Size(given, kColumn);
    const Value a = is_wide ? Adjoint(given) : given;
    Spectrum x = SingularValues(a, Size(a, *vectors == kAll ? kRow : kColumn));
    if (is_wide) std::swap(x.left, x.right);
    Values results = {given, x.values, x.left, form(x.right), Convert(x.failed, ElementType::kS32)};
    for (int64_t i = 2; *vectors == kNone && i < 4; ++i)
      results[i] = Zeros(site_.builder, Shape(a.type(), {1, 1, results_[i].element_count()}));
    return results;
  }

  const Site& site_;
  const HloInstruction& call_;
  const std::vector<Shape> results_;
};

Value Lower(const Site& site) {
  switch (site.instruction.opcode()) {
    case Opcode::kCholesky:
      return Cholesky(site.operand(0), site.attrs<CholeskyAttrs>().lower, FactorByColumns);
    case Opcode::kTriangularSolve:
      return TriangularSolve(site.operand(0), site.operand(1), site.attrs<TriangularSolveAttrs>(),
                             SolveByRows);
    case Opcode::kCustomCall:
      return site.shape().Leaves().empty() ? site.Unchanged() : LibraryCall(site).Lower();
    default:
      return site.Unchanged();
  }
}

}  // namespace
}  // namespace kiln::formula

namespace kiln::gpu {

absl::StatusOr<bool> LowerLinearAlgebra(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    Builder builder(*computation);
    for (HloInstruction* op : computation->PostOrder()) {
      const formula::Site site = {builder, *op};
      KILN_ASSIGN_OR_RETURN(const bool replaced, Replace(site, formula::Lower(site)));
      changed |= replaced;
    }
  }
  return changed;
}

}  // namespace kiln::gpu
