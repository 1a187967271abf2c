// Gaussian elimination with partial pivoting. Each step applies one factored panel to those after
// it, and its first piece goes on to factor the next, so that no thread waits for that.
#include <algorithm>

#include "cpu/routines/matrices/algorithm.h"
#include "cpu/routines/matrices/products.h"

namespace kiln::cpu::matrices {
namespace {

// The size and the row of the best pivot so far. The first of equals wins.
Values BetterPivot(const Matrix& a, const Values& best, Value row, Number candidate) {
  const Value size = Size(candidate), wins = size > best[0];
  return {Max(size, best[0]), Select(wins, a.RowNumber(row), best[1])};
}

class Factoriser {
 public:
  Factoriser(const Problem& p, const Piece& piece)
      : p_(p), a_(piece.arrays[0]), pivots_(piece.arrays[1]), info_(piece.arrays[2]) {}

  // The rows that have their pivots in a panel.
  Range RowsOf(Value panel) const {
    return {panel * p_.width, AtMost((panel + 1) * p_.width, std::min(p_.rows, p_.columns))};
  }

  void Swap(Value factored, Value panel) const {
    const Range rows = RowsOf(factored);
    a_.For(rows.begin, rows.end, [&](Value k) {
      SwapRows(ForTiles(a_.Panel(panel)), k, pivots_.At(0, k).re - 1, p_.rows);
    });
  }

  void Update(Value factored, Value panel) const {
    const Range rows = RowsOf(factored);
    Swap(factored, panel);
    Substitute(a_.Panel(factored).From(0, -a_.Index(rows.begin)), ForTiles(a_.Panel(panel)), rows,
               {rows.begin, p_.rows}, nullptr);
  }

  // One strip at a time goes column by column, and tiles apply it to the rest of the panel.
  void Factor(Value number) const {
    const Range rows = RowsOf(number);
    const Matrix panel = a_.Panel(number).InRegisters(1);
    const int64_t narrow = a_.lanes > 1 ? p_.width : panel.strip;
    a_.code().For(a_.Index(rows.begin), a_.Index(rows.end), narrow, [&](Value first) {
      const Value column = first - rows.begin, end = AtMost(first + narrow, rows.end);
      Matrix part = panel.From(0, column);
      part.width = narrow;
      FactorColumns(panel, part, first, end);
      if (narrow == p_.width) return;
      Substitute(part.From(0, -first), panel, {first, end}, {first, p_.rows}, nullptr,
                 column + narrow);
    });
  }

 private:
  // Each elimination also looks for the next pivot.
  void FactorColumns(const Matrix& panel, const Matrix& part, Value first, Value end) const {
    const auto no_pivot = [&](Value k) { return Values{part.Element(-1).re, part.RowNumber(k)}; };
    const Values found = part.For(
        first, p_.rows, no_pivot(first),
        [&](Value i, const Values& best) { return BetterPivot(part, best, i, part.At(i, 0)); });
    part.For(first, end, found, [&](Value k, const Values& best) {
      const Value column = k - first, next = AtMost(column + 1, part.width - 1);
      pivots_.Set(0, k, {best[1] + 1});
      SwapRows(ForTiles(panel), k, best[1], p_.rows);
      const Number pivot = part.At(k, column);
      const Value is_zero = Equal(Size(pivot), 0);
      const Value known = Select(Equal(k, 0), info_.Element(0).re, info_.At(0, 0).re);
      info_.Set(0, 0, {Select(is_zero & Equal(known, 0), info_.RowNumber(k + 1), known)});
      const Divisor divisor(Choose(is_zero, part.Element(1), pivot));

      const Number beside = part.At(k, next);
      return part.For(k + 1, p_.rows, no_pivot(k + 1), [&](Value i, const Values& so_far) {
        // It is computed twice, since a load must wait long for a part of a strip's store.
        const Number factor = part.At(i, column) / divisor;
        const Number candidate = MinusProduct(part.At(i, next), factor, beside);
        part.ForStrips(column + 1, [&](Value j) {
          const Number old = part.Strip(i, j), rest = MinusProduct(old, factor, part.Strip(k, j));
          part.SetStrip(i, j, Choose(part.IsVisited(j, column + 1), rest, old));
        });
        part.Set(i, column, factor);
        return BetterPivot(part, so_far, i, candidate);
      });
    });
  }

  const Problem& p_;
  const Matrix &a_, &pivots_, &info_;
};

void Step(const Problem& p, const Piece& piece) {
  const Factoriser lu(p, piece);
  Code& code = piece.step.code();
  const Value step = piece.step;
  if (p.panels() > 1) code.If(step > 0, [&] { lu.Update(step - 1, step + piece.number); });
  code.If(Equal(piece.number, 0), [&] { lu.Factor(step); });
}

// A panel takes all the later swaps at once, while it is in cache.
void SwapEarlier(const Problem& p, const Piece& piece) {
  const Factoriser lu(p, piece);
  piece.arrays[0].For(piece.number + 1, p.panels(),
                      [&](Value later) { lu.Swap(later, piece.number); });
}

}  // namespace

Algorithm Lu(const Problem& p) {
  const int64_t order = std::min(p.rows, p.columns);
  Algorithm lu = {{{Array::kInOut, Array::kNumbers, p.rows, p.width, p.panels()},
                   {Array::kOut, Array::kIntegers, 1, order},
                   {Array::kOut, Array::kIntegers, 1, 1}},
                  {{{{Step, p.panels(), /*shrinks=*/true}}, p.panels()}},
                  (std::max(p.rows, p.columns) - order / 3.0) * order * order / 2};
  if (p.panels() > 1) lu.phases.push_back({{{SwapEarlier, p.panels() - 1}}});
  return lu;
}

}  // namespace kiln::cpu::matrices
