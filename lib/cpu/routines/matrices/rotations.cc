#include "cpu/routines/matrices/rotations.h"

#include "cpu/thresholds.h"

namespace kiln::cpu::matrices {

Value Normalise(const Matrix& a, int64_t rows) {
  // As integers, sizes keep their order, and NaN is above infinity.
  const Value none = AsSigned(a.Filled(0).re);
  const Value bits = a.For(0, rows, {none}, [&](Value i, const Values& above) {
    return a.ForStrips(0, above, [&](Value j, Values most) {
      for (Value part : Parts(a.Strip(i, j))) most[0] = Max(most[0], AsSigned(Abs(part)));
      return most;
    });
  })[0];
  const Value largest = Bitcast(a.LargestOf(bits), a.type);
  const Value is_finite = largest < INFINITY, scale = ScaleFor(largest);
  a.For(0, rows, [&](Value i) {
    a.ForStrips(0, [&](Value j) {
      a.SetStrip(i, j, Choose(is_finite, a.Strip(i, j) * scale, a.Filled(0)));
    });
  });
  return Select(is_finite, Like(scale, 1) / scale, Like(scale, NAN));
}

Rotation RotationOf(Value x, Value y, Value applies) {
  const Value squares = MultiplyAdd(x, x, y * y), length = Sqrt(squares);
  // Smaller squares have lost digits, and dropping `y` then does no harm.
  const Value turns = applies & (squares > LeastNormal(x.type()) / Epsilon(x.type()));
  return {Select(turns, x / length, Like(x, 1)), Select(turns, y / length, Like(x, 0)),
          Select(turns, length, x)};
}

void RotateRows(const Matrix& a, Value i, const Rotation& rotation) {
  a.ForStrips(0, [&](Value j) {
    const Number x = a.Strip(i, j), y = a.Strip(i + 1, j);
    a.SetStrip(i, j, PlusProduct(x * rotation.cosine, {rotation.sine}, y));
    a.SetStrip(i + 1, j, MinusProduct(y * rotation.cosine, {rotation.sine}, x));
  });
}

Value Diagonalise(const Matrix& d, const Matrix& e, int64_t n,
                  const std::function<void(const Sweep&)>& iterate) {
  Code& code = d.code();
  const double epsilon = Epsilon(d.type);
  const Value no = Splat(code.Integer(Scalar::kBool, 0), d.lanes);
  return d.For(1, n, {no}, [&](Value done, const Values& failed) {
    const Value last = -done + n;
    const auto is_negligible = [&](Value i, Value iteration) {
      const Value beside = Abs(d.At(i, 0).re) + Abs(d.At(i + 1, 0).re);
      const Value floor = Select(iteration < kPatientIterations, Like(beside, epsilon * epsilon),
                                 Like(beside, 2 * epsilon));
      return Abs(e.At(i, 0).re) <= Fma(beside, epsilon / 4, floor);
    };
    const auto goes_on = [&](const Values& state) {
      return ~All(is_negligible(last - 1, state[0])) & (state[0] < kMostIterations);
    };
    const Value iterations = code.While({d.Index(0)}, goes_on, [&](const Values& state) {
      const Value first = d.For(0, last, {d.RowNumber(0)}, [&](Value i, const Values& so_far) {
        return Values{Select(is_negligible(i, state[0]), d.RowNumber(i + 1), so_far[0])};
      })[0];
      iterate({Cast(Across(first, Min), Scalar::kS64), last, first});
      return Values{state[0] + 1};
    })[0];
    return Values{failed[0] | ~is_negligible(last - 1, iterations)};
  })[0];
}

void Sort(const Matrix& d, int64_t n, bool ascending, const std::vector<Matrix>& vectors) {
  d.For(0, n - 1, [&](Value k) {
    const Value own = d.At(k, 0).re;
    const Values best = d.For(k + 1, n, {own, d.RowNumber(k)}, [&](Value i, const Values& so_far) {
      const Value x = d.At(i, 0).re, wins = ascending ? x < so_far[0] : x > so_far[0];
      return Values{Select(wins, x, so_far[0]), Select(wins, d.RowNumber(i), so_far[1])};
    });
    d.For(k + 1, n, [&](Value i) {
      d.Set(i, 0, {Select(Equal(best[1], d.RowNumber(i)), own, d.At(i, 0).re)});
    });
    d.Set(k, 0, {best[0]});
    for (const Matrix& rows : vectors) SwapRows(rows, k, best[1], n);
  });
}

void SetColumns(const Matrix& to, int64_t rows, const Matrix& vectors, int64_t n, Value unscale) {
  SetToIdentity(to.AsStored(), rows);
  to.For(0, n, [&](Value i) { to.For(0, n, [&](Value j) { to.Set(i, j, vectors.At(j, i)); }); });
  to.code().If(Any(IsNan(unscale)), [&] {
    const Value factor = Select(IsNan(unscale), unscale, Like(unscale, 1));
    to.For(0, rows, [&](Value i) { ScaleRow(to.AsStored(), i, {factor}); });
  });
}

void SetInfo(const Matrix& info, Value unscale, Value failed) {
  info.Set(0, 0, {Select(IsNan(unscale), info.Element(-1).re, Cast(failed, Scalar::kS32))});
}

}  // namespace kiln::cpu::matrices
