// A row of the factor is the matrix's, less multiples of the rows above: a substitution whose
// triangle is the factor itself. Each step takes one block of rows through all the panels.
#include "cpu/routines/matrices/algorithm.h"
#include "cpu/routines/matrices/products.h"

namespace kiln::cpu::matrices {
namespace {

// `block` numbers both the rows and the panel that has their diagonal.
void FactorBlock(const Problem& p, const Matrix& a, const Matrix& info, Value block, Value panel) {
  const Value first = block * p.width, end = AtMost(first + p.width, p.columns);
  const Matrix lower = a.Panel(block).From(0, -first).Adjoint();
  Matrix x = ForTiles(a.Panel(panel));
  x.diagonal = panel * p.width;
  const Value has_diagonal = Equal(block, panel);
  Substitute(lower, x, {0, end}, {first, end}, [&](Value i) {
    const Value pivot = lower.At(i, i).re, is_positive = pivot > 0;
    const Value root = Sqrt(Select(is_positive, pivot, Like(pivot, NAN)));
    ScaleRow(x, i, Reciprocal({Select(has_diagonal, root, pivot)}), AtLeast(i - x.diagonal, 0));
    a.code().If(has_diagonal, [&] {
      lower.Set(i, i, {root});
      const Value known = Select(Equal(i, 0), info.Element(0).re, info.At(0, 0).re);
      info.Set(0, 0, {Select(is_positive | NotEqual(known, 0), known, info.RowNumber(i + 1))});
    });
  });
}

// The first piece goes on to the next diagonal block, which the next step needs.
void Step(const Problem& p, const Piece& piece) {
  const Matrix &a = piece.arrays[0], &info = piece.arrays[1];
  const Value end = Select(Equal(piece.number, 0), piece.step + 1, piece.step);
  a.For(AtLeast(piece.step - 1, 0), end,
        [&](Value block) { FactorBlock(p, a, info, block, piece.step + piece.number); });
}

}  // namespace

Algorithm Cholesky(const Problem& p) {
  return {{{Array::kInOut, Array::kNumbers, p.columns, p.width, p.panels()},
           {Array::kOut, Array::kIntegers, 1, 1}},
          {{{{Step, p.panels(), /*shrinks=*/true}}, p.panels()}},
          std::pow(p.columns, 3) / 6};
}

}  // namespace kiln::cpu::matrices
