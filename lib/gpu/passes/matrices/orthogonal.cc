// Householder's reflections, and Jacobi's rotations from one side.
#include <algorithm>
#include <cmath>

#include "gpu/passes/matrices/algorithms.h"
#include "gpu/thresholds.h"
#include "ir/float_format.h"

namespace kiln::formula {
namespace {

// What to divide by so that squares neither overflow nor vanish.
Value ScaleOf(Value x, const Dims& dimensions) {
  const Value largest = Fold(Opcode::kMaximum, Abs(x), dimensions);
  return Select(Equal(largest, 0), Like(largest, 1), largest);
}

Value SumOfSquares(Value x, const Dims& dimensions) {
  return Fold(Opcode::kAdd, RealPart(Conjugate(x) * x), dimensions);
}

Value Identity(Builder& builder, const Shape& shape) {
  const Value zeros = Zeros(builder, shape);
  return Select(Equal(Positions(zeros, kRow), Positions(zeros, kColumn)), Like(zeros, 1), zeros);
}

// (1 - scale v v^H) a, where v is 1 in row `k` and `column` below it.
Value Reflected(Value a, Value column, Value scale, Value k) {
  const Value below = Positions(column, kRow, k);
  const Value v = Select(Equal(below, 0), Like(column, 1), OrZero(below > 0, column));
  const Value projection = Fold(Opcode::kAdd, Over(Conjugate(v), a) * a, {kRow});
  return a - Over(v * Over(scale, v), a) * Over(projection, a);
}

// Makes each row of the first half orthogonal to its fellow in the second, over their first `width`
// elements, and moves all rows but one along a ring. Gives also which matrices it has changed.
Values RotatePairs(Value rows, int64_t width) {
  const int64_t half = Size(rows, kRow) / 2;
  const Value a = Slice(rows, kRow, 0, half), b = Slice(rows, kRow, half, 2 * half);
  const Value x = Slice(a, kColumn, 0, width), y = Slice(b, kColumn, 0, width);
  const Value xx = SumOfSquares(x, {kColumn}), yy = SumOfSquares(y, {kColumn});
  const Value xy = Fold(Opcode::kAdd, Conjugate(x) * y, {kColumn}), overlap = Abs(xy);
  // The largest element is about 1, so a far shorter row is only rounding errors.
  const double epsilon = std::ldexp(1.0, -FormatOf(xx.type()).mantissa_bits);
  const Value turns = (overlap > Sqrt(xx) * Sqrt(yy) * (epsilon * std::sqrt(width))) &
                      (Min(xx, yy) > std::pow(epsilon, 4));
  const Value gap = (yy - xx) * 0.5;
  const Value run = Abs(gap) + Abs(Apply(Opcode::kComplex, {gap, overlap}));
  const Value tangent = OrZero(turns, xy / Over(Select(gap < 0, -run, run), xy));
  const Value cosine = Over(1 / Sqrt(1 + RealPart(Conjugate(tangent) * tangent)), a);
  const Value first = (a - Over(Conjugate(tangent), a) * b) * cosine;
  const Value second = (b + Over(tangent, a) * a) * cosine;
  Values ring = {first, second};
  if (half > 1) {
    ring = {Slice(first, kRow, 0, 1), Slice(second, kRow, 0, 1), Slice(first, kRow, 1, half - 1),
            Slice(second, kRow, 1, half), Slice(first, kRow, half - 1, half)};
  }
  return {Concatenate(ring, kRow), Fold(Opcode::kOr, turns, {kRow})};
}

// Finds the unitary `right` for which `left` = a right has orthogonal columns, with their lengths
// as the values, in no order.
Spectrum Orthogonalise(Value a) {
  Builder& builder = *a.builder;
  const int64_t batch = Size(a, 0), m = Size(a, kRow), n = Size(a, kColumn);
  const Value scale = ScaleOf(a, {kRow, kColumn});
  const Value both = Concatenate(
      {Transposed(a / Over(scale, a)), Identity(builder, Shape(a.type(), {batch, n, n}))}, kColumn);
  const Value start = Tuple(builder, {PadWithZeros(both, kRow, 0, n % 2),
                                      Full(builder, Shape(ElementType::kPred, {batch, 1, 1}), 1),
                                      Full(builder, Shape(ElementType::kS32, {}), 0)});
  HloComputation* is_unsettled =
      Function(start, "unsettled", {start.shape()}, [](const Values& in) {
        return Reshape(Fold(Opcode::kOr, Element(in[0], 1), {0}), {}) &
               (Element(in[0], 2) < gpu::kMostSweeps);
      });
  // Every pair meets once, and the rows end where they began.
  HloComputation* sweep = Function(start, "sweep", {start.shape()}, [&](const Values& in) {
    const Values state = Results(in[0]);
    const Values end = ForLoop(n + n % 2 - 1, {state[0], Like(state[1], 0)},
                               [&](Value, const Values& before) -> Values {
                                 const Values after = RotatePairs(before[0], m);
                                 return {after[0], before[1] | after[1]};
                               });
    return Tuple(*in[0].builder, {end[0], end[1], state[2] + 1});
  });
  const Value end = start.With(builder.While(start.op, is_unsettled, sweep));
  const Value rows = Slice(Element(end, 0), kRow, 0, n), left = Slice(rows, kColumn, 0, m);
  const Value sizes = ScaleOf(left, {kColumn});
  const Value lengths = Sqrt(SumOfSquares(left / Over(sizes, left), {kColumn})) * sizes;
  return {lengths * Over(scale, lengths), Transposed(left),
          Transposed(Slice(rows, kColumn, m, m + n)),
          Element(end, 1) | ~Apply(Opcode::kIsFinite, {scale})};
}

Spectrum Sorted(const Spectrum& x, Comparison order) {
  const Shape key(x.values.type(), {}), number(ElementType::kS32, {});
  HloComputation* before = Function(
      x.values, "before", {key, key, number, number},
      [&](const Values& p) { return Apply(Opcode::kCompare, {p[0], p[1]}, CompareAttrs{order}); });
  const Value values = Transposed(x.values);
  const Value sorted = Apply(Opcode::kSort, {values, Positions(values, kColumn)},
                             SortAttrs{kColumn, true}, {before});
  const auto columns = [&](Value a) {
    return Transposed(RowsAt(Transposed(a), Element(sorted, 1)));
  };
  return {Transposed(Element(sorted, 0)), columns(x.left), columns(x.right), x.failed};
}

}  // namespace

Values HouseholderQr(Value a) {
  const int64_t count = std::min(Size(a, kRow), Size(a, kColumn));
  const auto step = [](Value k, const Values& state) -> Values {
    const Value a = state[0], given = Line(a, kColumn, k);
    const Value below = Positions(given, kRow, k), past = Positions(a, kColumn, k);
    // What is left of a matrix of low rank may be denormal, and must still give a reflection.
    const Value size = Over(ScaleOf(OrZero(below >= 0, given), {kRow}), given);
    const Value column = given / size, top = Line(column, kRow, k);
    const Value rest = Sqrt(SumOfSquares(OrZero(below > 0, column), {kRow}));
    const Value length = Abs(Apply(Opcode::kComplex, {Abs(top), rest}));
    const Value is_done = Equal(rest, 0) & Equal(Apply(Opcode::kImag, {top}), 0);
    const Value image = Select(is_done, top, Over(Select(RealPart(top) < 0, length, -length), top));
    const Value scale = OrZero(~is_done, (image - top) / image);
    const Value v = column / Over(Select(is_done, Like(top, 1), top - image), column);
    const Value stored = Select(below > 0, v, Select(below < 0, given, Over(image, column) * size));
    return {Select(past > 0, Reflected(a, v, Conjugate(scale), k),
                   Select(Equal(past, 0), Over(stored, a), a)),
            DynamicUpdateSlice(state[1], scale, kColumn, k)};
  };
  return ForLoop(count, {a, Zeros(*a.builder, Shape(a.type(), {Size(a, 0), 1, count}))}, step);
}

Value ProductOfReflectors(Value reflectors, Value scales, int64_t columns) {
  const int64_t count = Size(scales, kColumn);
  const auto step = [&](Value trip, const Values& state) -> Values {
    const Value k = (count - 1) - trip;
    return {Reflected(state[0], Line(state[1], kColumn, k), Line(state[2], kColumn, k), k),
            state[1], state[2]};
  };
  const Shape shape(scales.type(), {Size(scales, 0), Size(reflectors, kRow), columns});
  return ForLoop(count, {Identity(*scales.builder, shape), reflectors, scales}, step)[0];
}

// QR makes unit vectors of the columns, and finds others for those that are zero or missing.
Spectrum SingularValues(Value a, int64_t columns) {
  Spectrum x = Sorted(Orthogonalise(a), Comparison::kGt);
  const Values qr = HouseholderQr(x.left);
  const Value q = ProductOfReflectors(qr[0], qr[1], columns);
  const Value diagonal =
      PadWithZeros(RealPart(Transposed(Diagonal(qr[0]))), kColumn, 0, columns - Size(a, kColumn));
  x.left = Select(Stretch(diagonal, q.dims()) < 0, -q, q);
  return x;
}

// Shifted until no eigenvalue is negative, a matrix has its eigenvectors as singular vectors.
Spectrum Eigenvalues(Value given) {
  const Value scale = ScaleOf(given, {kRow, kColumn}), a = given / Over(scale, given);
  const Value shift =
      Over(Fold(Opcode::kMaximum, Fold(Opcode::kAdd, Abs(a), {kRow}), {kColumn}), a);
  Spectrum x = Orthogonalise(a + shift * Identity(*a.builder, a.shape()));
  const Value images = Apply(Opcode::kDot, {a, x.right}, DotAttrs{{kColumn}, {kRow}, {0}, {0}});
  x.values = Transposed(Fold(Opcode::kAdd, RealPart(Conjugate(x.right) * images), {kRow}));
  x.values = x.values * Over(scale, x.values);
  return Sorted(x, Comparison::kLt);
}

}  // namespace kiln::formula
