// Golub and Kahan's algorithm: reflectors from both sides leave a real bidiagonal matrix, and the
// QR iteration makes that diagonal. One matrix's values alone may come from bisection.
#include <algorithm>
#include <bit>

#include "cpu/machine.h"
#include "cpu/routines/matrices/algorithm.h"
#include "cpu/routines/matrices/bisection.h"
#include "cpu/routines/matrices/reflectors.h"
#include "cpu/routines/matrices/rotations.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"

namespace kiln::cpu::matrices {
namespace {

// A width for rows of so many vectors' elements, which whole strips cover.
int64_t WidthFor(const Problem& p, int64_t columns) {
  const int64_t line = kCacheLineBytes / (p.is_double ? 8 : 4);
  return p.lanes > 1 ? columns
                     : RoundUp(columns, std::min<int64_t>(line, std::bit_ceil<uint64_t>(columns)));
}

// The smaller singular value of the last two rows. It is zero where some of the diagonal is
// negligible, which one step without a shift moves to the end.
Value ShiftFor(const Matrix& d, const Matrix& e, const Sweep& sweep) {
  const Value x = Abs(d.At(sweep.last - 1, 0).re), z = Abs(d.At(sweep.last, 0).re);
  const Value y = e.At(sweep.last - 1, 0).re, square = y * y;
  const Value twice_larger =
      Sqrt(MultiplyAdd(x + z, x + z, square)) + Sqrt(MultiplyAdd(x - z, x - z, square));
  const Values sizes = d.For(sweep.begin, sweep.last, {z, z}, [&](Value i, const Values& so_far) {
    const Value size = Abs(d.At(i, 0).re), counts = sweep.first <= d.RowNumber(i);
    return Values{Select(counts, Min(size, so_far[0]), so_far[0]),
                  Select(counts, Max(size + Abs(e.At(i, 0).re), so_far[1]), so_far[1])};
  });
  return Select(sizes[0] > sizes[1] * Epsilon(d.type), (x + x) * z / twice_larger, Like(x, 0));
}

// `vectors` has those of the left and the right, or neither.
void Iterate(const Matrix& d, const Matrix& e, const std::vector<Matrix>& vectors,
             const Sweep& sweep) {
  const Value shift = ShiftFor(d, e, sweep), zero = d.Element(0).re;
  const Values start = {d.At(sweep.begin, 0).re, e.At(sweep.begin, 0).re, zero, zero};
  const Values end = d.For(sweep.begin, sweep.last, start, [&](Value i, const Values& state) {
    const Value here = state[0], right = state[1], below = d.At(i + 1, 0).re;
    const Value starts = Equal(sweep.first, d.RowNumber(i)),
                applies = sweep.first <= d.RowNumber(i);
    const Value original = d.At(i, 0).re;
    const Value shifted = Select(shift > 0, original - shift * shift / original, original);
    const Rotation g =
        RotationOf(Select(starts, shifted, state[2]), Select(starts, right, state[3]), applies);
    e.Set(AtLeast(i - 1, 0), 0,
          {Select(sweep.first < d.RowNumber(i), g.length, e.At(AtLeast(i - 1, 0), 0).re)});
    const Value upper = MultiplyAdd(g.cosine, right, -(g.sine * here)), lower = g.cosine * below;
    const Rotation h =
        RotationOf(MultiplyAdd(g.cosine, here, g.sine * right), g.sine * below, applies);
    const Value new_right = MultiplyAdd(h.cosine, upper, h.sine * lower), next = e.At(i + 1, 0).re;
    d.Set(i, 0, {h.length});
    e.Set(i, 0, {new_right});
    if (!vectors.empty()) {
      RotateRows(vectors[0], i, h);
      RotateRows(vectors[1], i, g);
    }
    return Values{MultiplyAdd(h.cosine, lower, -(h.sine * upper)), h.cosine * next, new_right,
                  h.sine * next};
  });
  d.Set(sweep.last, 0, {end[0]});
}

// They are the larger eigenvalues of a matrix of twice the order, with zeros on its diagonal and
// the elements of `d` and `e` in turn beside it.
void BisectAll(const Problem& p, const Piece& piece, const Matrix& d, const Matrix& e,
               Value unscale) {
  const int64_t order = 2 * p.columns;
  const Matrix zeros = piece.scratch(Array::kReals, order, 2), beside = zeros.From(0, 1);
  d.For(0, order, [&](Value i) {
    zeros.Set(i, 0, d.Element(0));
    beside.Set(i, 0, Choose(Equal(i & 1, 0), d.At(i >> 1, 0), e.At(i >> 1, 0)));
  });
  const Matrix values = piece.arrays[1].InRegisters(kBisectedRegisters);
  d.code().For(d.Index(0), d.Index(p.columns), values.strip, [&](Value j) {
    values.SetStrip(
        0, j, {Abs(Bisect(zeros, beside, order, -values.Columns(j) + (order - 1))) * unscale});
  });
  SetInfo(piece.arrays[2], unscale, d.code().Integer(Scalar::kBool, 0));
}

void Decompose(const Problem& p, const Piece& piece) {
  const Matrix &a = piece.arrays[0], &values = piece.arrays[1];
  const int64_t m = p.rows, n = p.columns;
  const Matrix d = piece.scratch(Array::kReals, 2, n).Transposed(), e = d.From(0, 1);
  const Matrix tau = piece.scratch(Array::kNumbers, 2, n);
  const Value unscale = Normalise(a.AsStored(), p.by_columns ? n : m);
  a.For(0, n, [&](Value k) {
    const Number left = MakeReflector(a.From(0, k), k, m);
    tau.Set(0, k, left);
    Reflect(a, {k + 1, n}, a.From(0, k), k, m, Conjugate(left));
    d.Set(k, 0, {a.At(k, k).re});
    e.Set(k, 0, e.Element(0));
    a.code().If(k < n - 1, [&] {
      const Matrix row = a.From(k, 0).Adjoint();
      const Number right = MakeReflector(row, k + 1, n);
      tau.Set(1, k, right);
      Reflect(a.Adjoint(), {k + 1, m}, row, k + 1, n, Conjugate(right));
      e.Set(k, 0, {a.At(k, k + 1).re});
    });
  });

  // With twice the order, 64 bits take longer than the iteration.
  if (Bisects(p) && !p.is_double) return BisectAll(p, piece, d, e, unscale);

  std::vector<Matrix> vectors;
  for (int side = 0; p.count > 0 && side < 2; ++side) {
    vectors.push_back(piece.scratch(Array::kReals, n, WidthFor(p, n)).InRegisters(4));
    SetToIdentity(vectors.back(), n);
  }
  const Value failed = Diagonalise(d, e, n, [&](const Sweep& s) { Iterate(d, e, vectors, s); });
  d.For(0, n, [&](Value i) {
    const Value x = d.At(i, 0).re;
    d.Set(i, 0, {Abs(x)});
    if (p.count > 0) ScaleRow(vectors[1], i, {CopySign(Like(x, 1), x)});
  });
  Sort(d, n, /*ascending=*/false, vectors);
  d.For(0, n, [&](Value i) { values.Set(0, i, d.At(i, 0) * unscale); });
  SetInfo(piece.arrays[2], unscale, failed);
  if (p.count == 0) return;

  const Matrix &u = piece.arrays[3], &v = piece.arrays[4];
  SetColumns(u, p.by_columns ? p.count : m, vectors[0], n, unscale);
  u.ForDown(0, n, [&](Value k) { Reflect(u, {0, p.count}, a.From(0, k), k, m, tau.At(0, k)); });
  SetColumns(v, n, vectors[1], n, unscale);
  v.ForDown(0, n - 1,
            [&](Value k) { Reflect(v, {0, n}, a.From(k, 0).Adjoint(), k + 1, n, tau.At(1, k)); });
}

}  // namespace

Algorithm SingularValues(const Problem& p) {
  if (p.panels() > 1 || p.rows < p.columns ||
      (p.count > 0 && p.count != p.columns && p.count != p.rows))
    return {};
  const double square = std::pow(p.columns, 2);
  Algorithm svd = {
      {MainArray(Array::kInOut, p), ValuesArray(p), {Array::kOut, Array::kIntegers, 1, 1}},
      {{{{Decompose}}}},
      square * (2.0 * p.rows + 100 + (p.count > 0 ? 10.0 * p.columns : 0))};
  if (p.count == 0) return svd;
  Problem left = p;
  left.columns = p.count;
  if (!p.by_columns) left.width = WidthFor(p, p.count);
  svd.arrays.push_back(MainArray(Array::kOut, left));
  svd.arrays.push_back(
      {Array::kOut, Array::kNumbers, p.columns, WidthFor(p, p.columns), 1, p.lanes > 1});
  return svd;
}

}  // namespace kiln::cpu::matrices
