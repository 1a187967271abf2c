#include "cpu/routines/matrices/reflectors.h"

#include "cpu/routines/matrices/products.h"

namespace kiln::cpu::matrices {

Number MakeReflector(const Matrix& column, Value first, Operand end) {
  const Value zero = column.Element(0).re, one = column.Element(1).re;
  const Number head = column.At(first, 0);
  const Values tail = column.For(first + 1, end, {zero, zero}, [&](Value i, const Values& so_far) {
    const Number x = column.At(i, 0);
    return Values{so_far[0] + SquaredNorm(x), Max(LargerPart(x), so_far[1])};
  });
  Value is_done = Equal(tail[0] + tail[1], 0);
  if (head.im) is_done = is_done & Equal(head.im, 0);

  // Where squares may have left the range, they are summed again.
  const double least = std::sqrt(LeastNormal(column.type)) / Epsilon(column.type);
  const Value largest = Max(LargerPart(head), tail[1]);
  const Value is_extreme = (largest < least) | (largest > 1 / least);
  const Value scale = Select(is_extreme, ScaleFor(largest), one);
  const auto scaled_squares = [&] {
    return column.For(first + 1, end, {zero}, [&](Value i, const Values& sum) {
      return Values{sum[0] + SquaredNorm(column.At(i, 0) * scale)};
    });
  };
  const Value squares =
      column.code().IfElse(Any(is_extreme), scaled_squares, [&] { return Values{tail[0]}; })[0];

  const Number alpha = head * scale;
  const Value beta = -CopySign(Sqrt(squares + SquaredNorm(alpha)), alpha.re);
  const Number gap = {alpha.re - beta, alpha.im};
  const Number factor = Choose(is_done, column.Element(0), Reciprocal(gap));
  column.For(first + 1, end, [&](Value i) { column.Set(i, 0, column.At(i, 0) * scale * factor); });
  column.Set(first, 0, {Select(is_done, head.re, beta / scale)});
  return Choose(is_done, column.Element(0), EachPart(gap, [&](Value x) { return -x / beta; }));
}

void Reflect(const Matrix& panel, Operand first_column, const Matrix& v, Value first, Operand end,
             Number tau) {
  const Matrix a = ForTiles(panel);
  a.ForStrips(first_column, [&](Value j) {
    const Number top = a.Strip(first, j);
    const Number along =
        tau * FromParts(a.For(first + 1, end, Parts(top), [&](Value i, const Values& sum) {
          return Parts(PlusProduct(FromParts(sum), Conjugate(v.At(i, 0)), a.Strip(i, j)));
        }));
    const Value changes = a.IsVisited(j, first_column);
    a.SetStrip(first, j, Choose(changes, top + -along, top));
    a.For(first + 1, end, [&](Value i) {
      const Number old = a.Strip(i, j);
      a.SetStrip(i, j, Choose(changes, MinusProduct(old, v.At(i, 0), along), old));
    });
  });
}

}  // namespace kiln::cpu::matrices
