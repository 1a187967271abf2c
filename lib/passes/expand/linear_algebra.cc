// Factorisations and solves of batches of matrices. A tiny matrix is halved again and again, down
// to its elements. A larger one is left to the backend.
#include <algorithm>
#include <cmath>

#include "analysis/thresholds.h"
#include "ir/dims.h"
#include "ir/float_format.h"
#include "passes/expand/expansions.h"
#include "passes/expand/matrices.h"

namespace kiln::formula {
namespace {

// c - a b, elementwise, so that it fuses.
Value SubtractProduct(Value c, Value a, Value b) {
  for (int64_t k = 0; k < Size(a, kColumn); ++k) {
    c = c - Stretch(Slice(a, kColumn, k, k + 1), c.dims()) *
                Stretch(Slice(b, kRow, k, k + 1), c.dims());
  }
  return c;
}

// The blocks of a lower triangular matrix that is cut after `half` rows and columns.
struct Halves {
  explicit Halves(Value a) : size(Size(a, kRow)), half(size / 2) {
    const Value left = Slice(a, kColumn, 0, half);
    top = Slice(left, kRow, 0, half);
    corner = Slice(left, kRow, half, size);
    bottom = Slice(Slice(a, kColumn, half, size), kRow, half, size);
  }
  int64_t size, half;
  Value top, corner, bottom;
};

// Solves a x = b, reading only the lower triangle of `a`.
Value SolveLower(Value a, Value b, bool unit_diagonal) {
  const int64_t n = Size(a, kRow);
  if (n == 1) return unit_diagonal ? b : b / Stretch(a, b.dims());
  const Halves l(a);
  const Value first = SolveLower(l.top, Slice(b, kRow, 0, l.half), unit_diagonal);
  const Value rest = SubtractProduct(Slice(b, kRow, l.half, n), l.corner, first);
  return Concatenate({first, SolveLower(l.bottom, rest, unit_diagonal)}, kRow);
}

// The L of a = L L^H, reading only the lower triangle of `a`.
Value Factor(Value a) {
  const int64_t n = Size(a, kRow);
  if (n == 1) return RootOfPivot(a);
  const Halves parts(a);
  const Value top = Factor(parts.top);
  const Value corner_adjoint = SolveLower(top, Adjoint(parts.corner), false);
  const Value corner = Adjoint(corner_adjoint);
  const Value bottom = Factor(SubtractProduct(parts.bottom, corner, corner_adjoint));
  return Concatenate(
      {PadWithZeros(top, kColumn, 0, n - parts.half), Concatenate({corner, bottom}, kColumn)},
      kRow);
}

// Runs `step` down or up the rows. It maps (a row of each input..., carries...) to (a row of each
// output..., carries...).
Values ScanRows(const Values& inputs, const Values& carries, bool upwards,
                const std::function<Values(const Values&)>& step) {
  const std::vector<Shape> rows(inputs.size() + carries.size(), carries[0].shape());
  HloComputation* function =
      Function(inputs[0], "row", rows, [&](const Values& row) { return AsResult(step(row)); });
  Values results = Results(Apply(Opcode::kScan, Join(inputs, carries),
                                 ScanAttrs{kRow, std::ssize(carries), upwards}, {function}));
  results.resize(inputs.size() + carries.size(), results[0]);
  return results;
}

// Takes the next row (three elements and its right-hand side) and the current one (two and its
// right-hand side). Gives whichever has the larger pivot, and the other with its first element
// gone.
Values EliminateBelowPivot(const Values& rows) {
  const Values next(rows.begin(), rows.begin() + 4);
  const Values current = {rows[4], rows[5], Like(rows[4], 0), rows[6]};
  const Value swap = Abs(next[0]) > Abs(current[0]);
  Values pivot, other;
  for (size_t i = 0; i < next.size(); ++i) {
    pivot.push_back(Select(swap, next[i], current[i]));
    other.push_back(Select(swap, current[i], next[i]));
  }
  const Value factor = Select(Equal(pivot[0], 0), pivot[0], other[0] / pivot[0]);
  for (size_t i = 1; i < next.size(); ++i) pivot.push_back(other[i] - factor * pivot[i]);
  return pivot;
}

// A size for pivots that are zero: the precision times the matrix's largest element.
Value Perturbation(Value below, Value diagonal, Value above) {
  const Value sizes = Max(Abs(diagonal), Max(Abs(below), Abs(above)));
  if (sizes.op == nullptr) return sizes;
  HloComputation* larger =
      MakeCombiner(sizes.op->parent().module(), Opcode::kMaximum, sizes.type());
  const Value largest =
      Apply(Opcode::kReduce, {sizes, Zeros(*sizes.builder, Shape(sizes.type(), {}))},
            DimsAttrs{{kRow}}, {larger});
  const double epsilon = std::ldexp(1.0, -FormatOf(sizes.type()).mantissa_bits);
  const Value size = Select(largest > 0, largest, Like(largest, 1)) * epsilon;
  return Broadcast(Convert(size, diagonal.type()), diagonal.dims(), {0, kColumn});
}

// The same op, on parts of at least 32 bits.
Value Widened(const Site& site) {
  const ElementType type = AtLeastF32(site.shape().type());
  if (type == site.shape().type()) return site.Unchanged();
  Values operands = site.operands();
  for (Value& x : operands) x = Convert(x, type);
  return Convert(site.CloneWith(operands, site.shape().WithType(type)), site.shape().type());
}

}  // namespace

bool AreTiny(const Shape& matrices) {
  const int64_t n = matrices.dims().back();
  return n <= kTinyOrder ||
         (n <= kTinyOrderOfFew && matrices.element_count() <= kFewMatrices * n * n);
}

Value PartialCholesky(Value a, bool lower) {
  const Value batch = AsBatch(a);
  const Value l = Factor(lower ? batch : Transposed(batch));
  return FromBatch(lower ? l : Transposed(l), a.shape());
}

Values PivotedLu(Value matrices) {
  Value a = AsBatch(matrices);
  const int64_t n = Size(a, kRow);
  const Shape indices = a.shape().WithType(ElementType::kS32);
  const Value row = Iota(*a.builder, indices, kRow), column = Iota(*a.builder, indices, kColumn);
  const auto spread = [&](Value x) { return Stretch(x, a.dims()); };
  Value failure = Zeros(*a.builder, Shape(ElementType::kS32, {Size(a, 0), 1, 1}));
  Values pivot_rows;
  for (int64_t k = 0; k < n; ++k) {
    const auto at = static_cast<double>(k);
    const Value displaced = Slice(a, kRow, k, k + 1);
    Value pivot = Slice(displaced, kColumn, k, k + 1), from = Like(failure, at);
    for (int64_t i = k + 1; i < n; ++i) {
      const Value other = Slice(Slice(a, kRow, i, i + 1), kColumn, k, k + 1);
      const Value is_larger = Abs(other) > Abs(pivot);
      pivot = Select(is_larger, other, pivot);
      from = Select(is_larger, Like(from, static_cast<double>(i)), from);
    }
    Value top = displaced;
    for (int64_t i = k + 1; i < n; ++i) {
      top = Select(Equal(Stretch(from, top.dims()), static_cast<double>(i)),
                   Slice(a, kRow, i, i + 1), top);
    }
    const Value is_zero = Equal(pivot, 0);
    failure = Select(is_zero & Equal(failure, 0), Like(failure, at + 1), failure);
    pivot_rows.push_back(from + 1);

    a = Select(Equal(row, at), spread(top), Select(Equal(row, spread(from)), spread(displaced), a));
    const Value below = Slice(a, kColumn, k, k + 1);
    const Value factors =
        spread(below / Stretch(Select(is_zero, Like(pivot, 1), pivot), below.dims()));
    a = Select((row > at) & (column >= at),
               Select(Equal(column, at), factors, a - factors * spread(top)), a);
  }
  const Dims batch(matrices.dims().begin(), matrices.dims().end() - 2);
  return {FromBatch(a, matrices.shape()),
          Reshape(Concatenate(pivot_rows, kColumn), Join(batch, Dims{n})), Reshape(failure, batch)};
}

Expanded ExpandCholesky(const Site& site) {
  if (!AreTiny(site.operand(0).shape())) return Widened(site);
  return Cholesky(site.operand(0), site.attrs<CholeskyAttrs>().lower, Factor);
}

Expanded ExpandTriangularSolve(const Site& site) {
  if (!AreTiny(site.operand(0).shape())) return Widened(site);
  return TriangularSolve(site.operand(0), site.operand(1), site.attrs<TriangularSolveAttrs>(),
                         SolveLower);
}

// Gaussian elimination with partial pivoting.
Expanded SolveTridiagonal(const Values& in, const Shape& shape, bool perturbs) {
  const Shape band(shape.type(), Pick(shape.dims(), Sequence(0, shape.rank() - 1)));
  if (in.size() != 4 || shape.rank() < 2 || !IsFloat(RealType(shape.type())) ||
      in[0].shape() != band || in[1].shape() != band || in[2].shape() != band ||
      in[3].shape() != shape) {
    return InvalidArgument("it needs three diagonals and right-hand sides that match them");
  }
  if (shape.element_count() == 0) return in[3];
  const Value b = AsBatch(in[3]);
  const int64_t n = Size(b, kRow);
  auto spread = [&](Value x) { return Stretch(AsBatch(Stack({x}, x.rank())), b.dims()); };
  const Value below = PadWithZeros(Slice(spread(in[0]), kRow, 1, n), kRow, 1, 0);
  const Value above = PadWithZeros(Slice(spread(in[2]), kRow, 0, n - 1), kRow, 0, 1);
  const Value diagonal = spread(in[1]);

  Values next_rows = {below, diagonal, above, b}, first_row = {diagonal, above, b};
  for (Value& x : next_rows) x = PadWithZeros(x, kRow, -1, 1);
  for (Value& x : first_row) x = SliceAt(x, kRow, 0);
  Values upper = ScanRows(next_rows, first_row, /*upwards=*/false, EliminateBelowPivot);
  upper.resize(next_rows.size());
  if (perturbs)
    upper[0] = Select(Equal(upper[0], 0), Perturbation(below, diagonal, above), upper[0]);

  const Value zero = Like(first_row[0], 0);
  const Values solved = ScanRows(upper, {zero, zero}, /*upwards=*/true, [](const Values& row) {
    const Value x = (row[3] - row[1] * row[4] - row[2] * row[5]) / row[0];
    return Values{x, x, row[4]};
  });
  return FromBatch(solved[0], shape);
}

Expanded ExpandTridiagonalSolve(const Site& site) {
  return SolveTridiagonal(site.operands(), site.shape(), /*perturbs=*/true);
}

}  // namespace kiln::formula
