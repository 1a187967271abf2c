// Gaussian elimination. Each trip takes the product of a column and a row from what follows them.
#include <algorithm>

#include "analysis/thresholds.h"
#include "gpu/passes/matrices/algorithms.h"

namespace kiln::formula {

Value FactorByColumns(Value a) {
  const auto step = [](Value k, const Values& state) -> Values {
    const Value a = state[0], column = Line(a, kColumn, k);
    const Value root = Over(RootOfPivot(Line(column, kRow, k)), column);
    const Value l = Select(Equal(Positions(column, kRow, k), 0), root, column / root);
    const Value past = Positions(a, kColumn, k);
    return {Select(past > 0, a - Over(l, a) * Over(Adjoint(l), a),
                   Select(Equal(past, 0), Over(l, a), a))};
  };
  return OrZero(Positions(a, kRow) >= Positions(a, kColumn), ForLoop(Size(a, kRow), {a}, step)[0]);
}

Value SolveByRows(Value a, Value b, bool unit_diagonal) {
  const auto step = [&](Value k, const Values& state) -> Values {
    const Value b = state[1], column = Line(state[0], kColumn, k), past = Positions(b, kRow, k);
    Value x = Line(b, kRow, k);
    if (!unit_diagonal) x = x / Over(Line(column, kRow, k), x);
    return {state[0], Select(past > 0, b - Over(column, b) * Over(x, b),
                             Select(Equal(past, 0), Over(x, b), b))};
  };
  return ForLoop(Size(a, kRow), {a, b}, step)[1];
}

Values LuByColumns(Value a) {
  const int64_t rows = Size(a, kRow), count = std::min(rows, Size(a, kColumn));
  const auto step = [&](Value k, const Values& state) -> Values {
    Value a = state[0];
    // The first of the largest by LAPACK's measure, in which a NaN loses.
    const Value column = Line(a, kColumn, k);
    const Value size = Abs(RealPart(column)) + Abs(Apply(Opcode::kImag, {column}));
    const Value is_free = Positions(column, kRow, k) >= 0,
                merit = OrZero(is_free & (size > 0), size);
    const Value is_best =
        is_free & Equal(merit, Over(Fold(Opcode::kMaximum, merit, {kRow}), merit));
    const Value numbers = Positions(column, kRow);
    const Value from =
        Fold(Opcode::kMinimum, Select(is_best, numbers, Like(numbers, rows)), {kRow});

    const Value top = RowsAt(a, from), pivot = Line(top, kColumn, k), row = Positions(a, kRow);
    const Value below = Positions(a, kRow, k), past = Positions(a, kColumn, k);
    const Value displaced = Line(a, kRow, k);
    const Value swapped = Select(Equal(numbers, Over(from, numbers)),
                                 Over(Line(displaced, kColumn, k), column), column);
    const Value factors =
        Over(swapped / Over(Select(Equal(pivot, 0), Like(pivot, 1), pivot), column), a);
    a = Select(Equal(below, 0), Over(top, a),
               Select(Equal(row, Over(from, row)), Over(displaced, a), a));
    return {Select((below > 0) & (past >= 0),
                   Select(Equal(past, 0), factors, a - factors * Over(top, a)), a),
            DynamicUpdateSlice(state[1], from, kColumn, k)};
  };
  return ForLoop(count, {a, Zeros(*a.builder, Shape(ElementType::kS32, {Size(a, 0), 1, count}))},
                 step);
}

// What ends in a place began where the swaps, undone from the last, take it.
Value PermutationOfPivots(Value pivots, int64_t rows) {
  const int64_t count = Size(pivots, kColumn);
  const auto undo = [&](Value trip, const Values& state) -> Values {
    const Value k = Convert(static_cast<double>(count - 1) - trip, ElementType::kS32);
    const Value pivot = Over(Line(state[1], kColumn, k), state[0]);
    return {Exchange(state[0], Broadcast(k, state[0].dims()), pivot), state[1]};
  };
  Values state = {
      Iota(*pivots.builder, Shape(ElementType::kS32, {Size(pivots, 0), 1, rows}), kColumn),
      Select((pivots >= 0) & (pivots < static_cast<double>(rows)), pivots,
             Positions(pivots, kColumn))};
  if (rows > kMostUnrolledPivots) return ForLoop(count, state, undo)[0];
  for (int64_t i = 0; i < count; ++i)
    state =
        undo(Full(*pivots.builder, Shape(ElementType::kS32, {}), static_cast<double>(i)), state);
  return state[0];
}

}  // namespace kiln::formula
