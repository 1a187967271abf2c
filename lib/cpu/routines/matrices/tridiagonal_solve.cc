// Gaussian elimination with partial pivoting, which leaves a triangle of three diagonals.
#include "cpu/routines/matrices/algorithm.h"
#include "ir/dims.h"

namespace kiln::cpu::matrices {
namespace {

// As in LAPACK, the lower diagonal's first element is unused, and it ends as the second one above.
void Solve(const Problem& p, const Piece& piece) {
  const Matrix &below = piece.arrays[0], &diagonal = piece.arrays[1], &above = piece.arrays[2];
  const Matrix &b = piece.arrays[3], &info = piece.arrays[4];
  const int64_t n = p.rows;
  const Number zero = b.Element(0);
  const auto divide = [](Number x, Number y) {
    return y.im ? x / Divisor(y) : Number{x.re / y.re};
  };
  const Values start = Join(Parts(diagonal.At(0, 0)), Parts(above.At(0, 0)));
  const Values end = b.For(0, n - 1, start, [&](Value i, const Values& row) {
    const Number here = FromParts(row, 0, b.is_complex()),
                 right = FromParts(row, 1, b.is_complex());
    const Number under = below.At(0, i + 1), next = diagonal.At(0, i + 1);
    const Number beyond = Choose(i < n - 2, above.At(0, i + 1), zero);
    const Value swaps = Size(under) > Size(here);

    // Both quotients start before the choice is known.
    const Number if_swapped = divide(here, under), if_not = divide(under, here);
    const Number factor = Choose(swaps, if_swapped, if_not);
    diagonal.Set(0, i, Choose(swaps, under, here));
    above.Set(0, i, Choose(swaps, next, right));
    below.Set(0, i + 1, Choose(i < n - 2, Choose(swaps, beyond, zero), under));
    b.ForStrips(0, [&](Value j) {
      const Number x = b.Strip(i, j), y = b.Strip(i + 1, j), top = Choose(swaps, y, x);
      b.SetStrip(i, j, top);
      b.SetStrip(i + 1, j, MinusProduct(Choose(swaps, x, y), factor, top));
    });
    return Join(Parts(Choose(swaps, MinusProduct(right, if_swapped, next),
                             MinusProduct(next, if_not, right))),
                Parts(Choose(swaps, -(if_swapped * beyond), beyond)));
  });
  diagonal.Set(0, n - 1, FromParts(end, 0, b.is_complex()));

  b.ForStrips(0, [&](Value j) {
    b.For(0, n, Join(Parts(b.Filled(0)), Parts(b.Filled(0))), [&](Value done, const Values& later) {
      const Value i = -done + (n - 1);
      const Number one = FromParts(later, 0, b.is_complex()),
                   two = FromParts(later, 1, b.is_complex());
      Number x = MinusProduct(b.Strip(i, j),
                              Choose(done > 1, below.At(0, AtMost(i + 1, n - 1)), zero), two);
      x = MinusProduct(x, Choose(done > 0, above.At(0, i), zero), one) / Divisor(diagonal.At(0, i));
      b.SetStrip(i, j, x);
      return Join(Parts(x), Parts(one));
    });
  });
  const Value singular = b.For(0, n, {info.Element(0).re}, [&](Value i, const Values& known) {
    const Value is_first = Equal(Size(diagonal.At(0, i)), 0) & Equal(known[0], 0);
    return Values{Select(is_first, info.RowNumber(i + 1), known[0])};
  })[0];
  info.Set(0, 0, {singular});
}

}  // namespace

Algorithm TridiagonalSolve(const Problem& p) {
  if (p.panels() > 1) return {};
  const Array diagonal = {Array::kInOut, Array::kNumbers, 1, p.rows};
  return {{diagonal,
           diagonal,
           diagonal,
           {Array::kInOut, Array::kNumbers, p.rows, p.width},
           {Array::kOut, Array::kIntegers, 1, 1}},
          {{{{Solve}}}},
          (4.0 * p.columns + 20) * p.rows};
}

}  // namespace kiln::cpu::matrices
