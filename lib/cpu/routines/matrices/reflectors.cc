#include "cpu/routines/matrices/reflectors.h"

#include <vector>

#include "cpu/routines/matrices/products.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"

namespace kiln::cpu::matrices {
namespace {

// Each lane of a strip sums for a column of its own.
void ReflectByRows(const Matrix& a, Operand first_column, const Matrix& v, Value first, Operand end,
                   Number tau) {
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

// Here the columns are rows of `a`, and the reflector is row 0 of `v`. A few go together, and the
// last may be listed again, since all are read before any is written.
void ReflectByColumns(const Matrix& a, const Range& columns, const Matrix& v, Value first,
                      Operand end, Number tau) {
  Code& code = a.code();
  const int together = a.lanes > 1 ? 1 : kRowsTogether / (a.im ? 2 : 1);
  const Value top = a.StripOf(first), last = a.Index(columns.end) - 1;
  const Number implied = Choose(a.IsAt(top, first), a.Filled(1), a.Filled(0));
  const Number head =
      a.strip == 1 ? a.Filled(1) : Choose(a.IsAtOrAfter(top, first + 1), v.Strip(0, top), implied);
  code.For(a.Index(columns.begin), last + 1, together, [&](Value column) {
    Values rows = {column}, sums;
    while (std::ssize(rows) < together) rows.push_back(Min(rows.back() + 1, last));
    for (Value i : rows) sums = Join(sums, Parts(Conjugate(head) * a.Strip(i, top)));
    sums = code.For(top + a.strip, a.Index(end), a.strip, sums, [&](Value j, const Values& so_far) {
      const Number factor = Conjugate(v.Strip(0, j));
      Values next;
      for (int r = 0; r < together; ++r) {
        const Number sum = FromParts(so_far, r, a.is_complex());
        next = Join(next, Parts(PlusProduct(sum, factor, a.Strip(rows[r], j))));
      }
      return next;
    });
    std::vector<Number> along(together), changed(together);
    for (int r = 0; r < together; ++r) along[r] = tau * a.SumOf(FromParts(sums, r, a.is_complex()));
    const auto subtract = [&](Value j, Number strip) {
      for (int r = 0; r < together; ++r)
        changed[r] = MinusProduct(a.Strip(rows[r], j), along[r], strip);
      for (int r = 0; r < together; ++r) a.SetStrip(rows[r], j, changed[r]);
    };
    subtract(top, head);
    code.For(top + a.strip, a.Index(end), a.strip, [&](Value j) { subtract(j, v.Strip(0, j)); });
  });
}

}  // namespace

Number MakeReflector(const Matrix& column, Value first, Operand end) {
  Code& code = column.code();
  Matrix x = column.Transposed().InRegisters(1);
  if (!column.is_transposed) x.strip = 1;
  const auto over_tail = [&](const Values& start, const auto& step) {
    return code.For(
        x.StripOf(first + 1), x.Index(end), x.strip, start, [&](Value j, const Values& so_far) {
          return step(Choose(x.IsVisited(j, first + 1), x.Strip(0, j), x.Filled(0)), so_far);
        });
  };
  const Value zero = x.Filled(0).re;
  const Number head = x.At(0, first);
  const Values tail = over_tail({zero, zero}, [](Number strip, const Values& so_far) {
    return Values{so_far[0] + SquaredNorm(strip), Max(LargerPart(strip), so_far[1])};
  });
  const Value plain_squares = x.SumOf({tail[0]}).re, largest_below = x.LargestOf(tail[1]);
  Value is_done = Equal(plain_squares + largest_below, 0);
  if (head.im) is_done = is_done & Equal(head.im, 0);

  // Where squares may have left the range, they are summed again.
  const double least = std::sqrt(LeastNormal(x.type)) / Epsilon(x.type);
  const Value largest = Max(LargerPart(head), largest_below);
  const Value is_extreme = (largest < least) | (largest > 1 / least);
  const auto scaled = [&] {
    const Value scale = Select(is_extreme, ScaleFor(largest), Like(largest, 1));
    const Values sum = over_tail({zero}, [&](Number strip, const Values& so_far) {
      return Values{so_far[0] + SquaredNorm(strip * scale)};
    });
    return Values{scale, x.SumOf({sum[0]}).re};
  };
  const Values safe =
      code.IfElse(Any(is_extreme), scaled, [&] { return Values{x.Element(1).re, plain_squares}; });
  const Value scale = safe[0];

  const Number alpha = head * scale;
  const Value beta = -CopySign(Sqrt(safe[1] + SquaredNorm(alpha)), alpha.re);
  const Number gap = {alpha.re - beta, alpha.im};
  const Number factor = Choose(is_done, x.Element(0), Reciprocal(gap));
  code.For(x.StripOf(first + 1), x.Index(end), x.strip, [&](Value j) {
    const Number old = x.Strip(0, j);
    x.SetStrip(0, j, Choose(x.IsVisited(j, first + 1), old * scale * factor, old));
  });
  x.Set(0, first, {Select(is_done, head.re, beta / scale)});
  return Choose(is_done, x.Element(0), EachPart(gap, [&](Value part) { return -part / beta; }));
}

void Reflect(const Matrix& panel, const Range& columns, const Matrix& v, Value first, Operand end,
             Number tau) {
  if (!panel.is_transposed)
    return ReflectByRows(ForTiles(panel), columns.begin, v, first, end, tau);
  ReflectByColumns(panel.Transposed().InRegisters(1), columns, v.Transposed().InRegisters(1), first,
                   end, tau);
}

}  // namespace kiln::cpu::matrices
