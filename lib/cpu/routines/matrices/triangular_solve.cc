// Each panel of right-hand sides is a substitution of its own.
#include "cpu/routines/matrices/algorithm.h"
#include "cpu/routines/matrices/products.h"

namespace kiln::cpu::matrices {
namespace {

// An upper triangle is a lower one read backwards.
void SolvePanel(const Problem& p, const Piece& piece) {
  Matrix t = piece.arrays[0], x = ForTiles(piece.arrays[1].Panel(piece.number));
  if (p.is_transposed) t = t.Transposed();
  if (p.is_conjugated) t = t.Conjugated();
  if (p.is_upper != p.is_transposed) {
    t = t.Reversed(p.rows);
    x = x.WithRowsReversed(p.rows);
  }
  std::function<void(Value)> divide;
  if (!p.has_unit_diagonal) {
    divide = [&](Value i) {
      const Divisor pivot(t.At(i, i));
      x.ForStrips(0, [&](Value j) { x.SetStrip(i, j, x.Strip(i, j) / pivot); });
    };
  }
  Substitute(t, x, {0, p.rows}, {0, p.rows}, divide);
}

}  // namespace

Algorithm TriangularSolve(const Problem& p) {
  return {{{Array::kIn, Array::kNumbers, p.rows, p.rows},
           {Array::kInOut, Array::kNumbers, p.rows, p.width, p.panels()}},
          {{{{SolvePanel, p.panels()}}}},
          std::pow(p.rows, 2) * p.columns / 2};
}

}  // namespace kiln::cpu::matrices
