// Reflectors reduce a Hermitian matrix to a real tridiagonal one, whose eigenvalues come from the
// QR iteration, or from bisection if there is one matrix and no vectors are wanted.
#include <algorithm>
#include <numeric>

#include "cpu/routines/matrices/algorithm.h"
#include "cpu/routines/matrices/bisection.h"
#include "cpu/routines/matrices/reflectors.h"
#include "cpu/routines/matrices/rotations.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"

namespace kiln::cpu::matrices {
namespace {

int64_t ReductionPieces(const Problem& p) {
  if (p.lanes > 1) return 1;
  return std::clamp<int64_t>(p.columns / kRowsPerReductionPiece, 1, kMostReductionPieces);
}

struct Arrays {
  explicit Arrays(const Piece& piece)
      : a(piece.arrays[0]),
        tau(piece.arrays[1]),
        v(tau.From(1, 0)),
        w(tau.From(2, 0)),
        next_v(tau.From(3, 0)),
        sums(tau.From(4, 0)),
        d(piece.arrays[2].Transposed()),
        e(d.From(0, 1)),
        unscale(d.From(0, 2)) {}

  // Row i holds column i, from the diagonal on. Once reduced, it holds a reflector.
  Matrix a;
  // Rows. The matrix has yet to lose v adjoint(w) + w adjoint(v). Each piece has a row of sums,
  // which add up to the product of the result and `next_v`.
  Matrix tau, v, w, next_v, sums;
  // Columns.
  Matrix d, e, unscale;
};

// One strip of row `i` with the pending update.
Number Updated(Number old, Number v_i, Number w_i, Number v_j, Number w_j) {
  return MinusProduct(MinusProduct(old, Conjugate(w_i), v_j), Conjugate(v_i), w_j);
}

void Start(const Problem& p, const Piece& piece) {
  const Arrays m(piece);
  m.a.For(0, p.width, [&](Value i) {
    m.a.ForStrips(0, [&](Value j) {
      Number x = Choose(m.a.IsAtOrAfter(j, i), m.a.Strip(i, j), m.a.Filled(0));
      if (x.im) x.im = Select(m.a.IsAt(j, i), Like(x.im, 0), x.im);
      m.a.SetStrip(i, j, x);
    });
  });
  m.unscale.Set(0, 0, {Normalise(m.a, p.width)});
  const int64_t rows = 4 + ReductionPieces(p);
  SetToIdentity(m.tau, rows, /*diagonal=*/rows);
}

// Finishes `w` for the last reflector, brings row k up to date, and makes its reflector.
void MakeNextReflector(const Problem& p, const Piece& piece) {
  const Arrays m(piece);
  const Matrix& a = m.a;
  const Value k = piece.step;
  const Number tau = m.tau.At(0, AtLeast(k - 1, 0));
  const Values products = a.ForStrips(k, Parts(a.Filled(0)), [&](Value j, const Values& so_far) {
    Number sum = a.Filled(0);
    for (int64_t i = 0; i < ReductionPieces(p); ++i) sum = sum + m.sums.Strip(i, j);
    const Number y = Choose(a.IsVisited(j, k), tau * sum, a.Filled(0)), v = m.next_v.Strip(0, j);
    m.v.SetStrip(0, j, v);
    m.w.SetStrip(0, j, y);
    return Parts(PlusProduct(FromParts(so_far), Conjugate(y), v));
  });
  const Number half = tau * a.SumOf(FromParts(products)) * Like(tau.re, 0.5);
  a.ForStrips(k, [&](Value j) {
    m.w.SetStrip(0, j, MinusProduct(m.w.Strip(0, j), half, m.v.Strip(0, j)));
  });
  const Number v_k = m.v.At(0, k), w_k = m.w.At(0, k);
  a.ForStrips(k, [&](Value j) {
    a.SetStrip(k, j, Updated(a.Strip(k, j), v_k, w_k, m.v.Strip(0, j), m.w.Strip(0, j)));
  });
  m.d.Set(k, 0, {a.At(k, k).re});
  m.e.Set(k, 0, m.e.Element(0));
  a.code().If(k < p.columns - 1, [&] {
    m.tau.Set(0, k, MakeReflector(a.From(k, 0).Transposed(), k + 1, p.columns));
    m.e.Set(k, 0, {a.At(k, k + 1).re});
    a.ForStrips(k + 1, [&](Value j) {
      const Number implied = Choose(a.IsAt(j, k + 1), a.Filled(1), a.Filled(0));
      m.next_v.SetStrip(0, j, Choose(a.IsAtOrAfter(j, k + 2), a.Strip(k, j), implied));
    });
    // Row k shares its pass with later ones, and must not change again.
    m.v.Set(0, k, a.Element(0));
    m.w.Set(0, k, a.Element(0));
  });
}

// One pass both updates the triangle and multiplies it by the next vector. Each element counts
// twice: for the sum of its column, and conjugated for that of its row.
void UpdateAndMultiply(const Problem& p, const Piece& piece) {
  const Arrays m(piece);
  const Matrix& a = m.a;
  const Matrix sums = m.sums.From(piece.number, 0);
  const int together = std::gcd(a.strip, a.im ? kRowsTogether / 2 : kRowsTogether);
  const int64_t period = together * ReductionPieces(p);
  const Value top = piece.step + 1;
  a.ForStrips(top, [&](Value j) { sums.SetStrip(0, j, a.Filled(0)); });

  const Value offset = piece.number * together;
  const Value skipped = (top + (period - together) - offset) / a.Index(period);
  a.code().For(skipped * period + offset, a.Index(p.columns), period, [&](Value first) {
    std::vector<Number> v_i, w_i, x_i;
    Values row_sums;
    for (int r = 0; r < together; ++r) {
      v_i.push_back(m.v.At(0, first + r));
      w_i.push_back(m.w.At(0, first + r));
      x_i.push_back(m.next_v.At(0, first + r));
      row_sums = Join(row_sums, Parts(a.Filled(0)));
    }
    const auto visit = [&](Value j, const Values& so_far, bool has_diagonal) {
      const Number v_j = m.v.Strip(0, j), w_j = m.w.Strip(0, j), x_j = m.next_v.Strip(0, j);
      Number column_sum = sums.Strip(0, j);
      Values next;
      for (int r = 0; r < together; ++r) {
        const Number x = Updated(a.Strip(first + r, j), v_i[r], w_i[r], v_j, w_j);
        a.SetStrip(first + r, j, x);
        const auto from = [&](Value column) {
          return has_diagonal ? Choose(a.IsAtOrAfter(j, column), x, a.Filled(0)) : x;
        };
        column_sum = PlusProduct(column_sum, x_i[r], from(first + r));
        next = Join(next, Parts(PlusProduct(FromParts(so_far, r, p.is_complex),
                                            Conjugate(from(first + r + 1)), x_j)));
      }
      sums.SetStrip(0, j, column_sum);
      return next;
    };
    const Value diagonal = a.StripOf(first);
    row_sums =
        a.code().For(diagonal + a.strip, a.Index(p.width), a.strip, visit(diagonal, row_sums, true),
                     [&](Value j, const Values& so_far) { return visit(j, so_far, false); });
    Number strip = sums.Strip(0, diagonal);
    for (int r = 0; r < together; ++r)
      strip = Choose(a.IsAt(diagonal, first + r),
                     strip + a.SumOf(FromParts(row_sums, r, p.is_complex)), strip);
    sums.SetStrip(0, diagonal, strip);
  });
}

// One step with Wilkinson's shift, which chases a bulge down the diagonals.
void Iterate(const Matrix& d, const Matrix& e, const Matrix* vectors, const Sweep& sweep) {
  const Value corner = d.At(sweep.last, 0).re, beside = e.At(sweep.last - 1, 0).re;
  const Value gap = (d.At(sweep.last - 1, 0).re - corner) * 0.5, square = beside * beside;
  const Value shift = corner - square / (gap + CopySign(Sqrt(MultiplyAdd(gap, gap, square)), gap));
  const Value zero = d.Element(0).re;
  const Values start = {d.At(sweep.begin, 0).re, e.At(sweep.begin, 0).re, zero, zero};
  const Values end = d.For(sweep.begin, sweep.last, start, [&](Value i, const Values& state) {
    const Value here = state[0], right = state[1], below = d.At(i + 1, 0).re;
    const Value starts = Equal(sweep.first, d.RowNumber(i));
    const Rotation g = RotationOf(Select(starts, here - shift, state[2]),
                                  Select(starts, right, state[3]), sweep.first <= d.RowNumber(i));
    e.Set(AtLeast(i - 1, 0), 0,
          {Select(sweep.first < d.RowNumber(i), g.length, e.At(AtLeast(i - 1, 0), 0).re)});
    const Value t = MultiplyAdd(g.sine, below - here, g.cosine * (right + right));
    const Value new_right = MultiplyAdd(g.cosine, t, -right), next = e.At(i + 1, 0).re;
    d.Set(i, 0, {MultiplyAdd(g.sine, t, here)});
    e.Set(i, 0, {new_right});
    if (vectors != nullptr) RotateRows(*vectors, i, g);
    return Values{MultiplyAdd(-g.sine, t, below), g.cosine * next, new_right, g.sine * next};
  });
  d.Set(sweep.last, 0, {end[0]});
}

void Rotate(const Problem& p, const Piece& piece) {
  const Arrays m(piece);
  const int64_t n = p.columns;
  std::vector<Matrix> z;
  if (p.count > 0) {
    z.push_back(piece.scratch(Array::kReals, n, p.width).InRegisters(4));
    SetToIdentity(z[0], n);
  }
  const Value failed = Diagonalise(m.d, m.e, n, [&](const Sweep& sweep) {
    Iterate(m.d, m.e, z.empty() ? nullptr : &z[0], sweep);
  });
  Sort(m.d, n, /*ascending=*/true, z);
  const Value unscale = m.unscale.At(0, 0).re;
  m.d.For(0, n, [&](Value i) { piece.arrays[3].Set(0, i, m.d.At(i, 0) * unscale); });
  SetInfo(piece.arrays[4], unscale, failed);
  if (z.empty()) return;
  const Matrix& vectors = piece.arrays[5];
  SetColumns(vectors, n, z[0], n, unscale);
  vectors.ForDown(0, n - 1, [&](Value k) {
    Reflect(vectors, {0, n}, m.a.From(k, 0).Transposed(), k + 1, n, m.tau.At(0, k));
  });
}

void BisectShare(const Problem& p, const Piece& piece) {
  const Arrays m(piece);
  Code& code = m.d.code();
  const Matrix values = piece.arrays[3].InRegisters(kBisectedRegisters);
  const Value unscale = m.unscale.At(0, 0).re;
  code.For(piece.number * values.strip, values.Index(p.columns), ReductionPieces(p) * values.strip,
           [&](Value j) {
             values.SetStrip(0, j, {Bisect(m.d, m.e, p.columns, values.Columns(j)) * unscale});
           });
  code.If(Equal(piece.number, 0),
          [&] { SetInfo(piece.arrays[4], unscale, code.Integer(Scalar::kBool, 0)); });
}

}  // namespace

Algorithm Tridiagonalise(const Problem& p) {
  if (p.panels() > 1) return {};
  const int64_t pieces = ReductionPieces(p);
  return {{{Array::kInOut, Array::kNumbers, p.width, p.width},
           {Array::kOut, Array::kNumbers, 4 + pieces, p.width},
           {Array::kOut, Array::kReals, 3, p.width}},
          {{{{Start}}}, {{{MakeNextReflector}, {UpdateAndMultiply, pieces}}, p.columns}},
          std::pow(p.columns, 3)};
}

Algorithm Eigenvalues(const Problem& p) {
  Algorithm all = Tridiagonalise(p);
  if (all.phases.empty()) return {};
  all.arrays[1].role = all.arrays[2].role = Array::kWork;
  all.arrays.push_back(ValuesArray(p));
  all.arrays.push_back({Array::kOut, Array::kIntegers, 1, 1});
  if (p.count > 0)
    all.arrays.push_back({Array::kOut, Array::kNumbers, p.columns, p.width, 1, p.lanes > 1});
  all.phases.push_back({{Bisects(p) ? Stage{BisectShare, ReductionPieces(p)} : Stage{Rotate}}});
  all.multiply_adds *= p.count > 0 ? 5 : 1;
  all.multiply_adds += kRowCycles * std::pow(p.columns, 2);
  return all;
}

}  // namespace kiln::cpu::matrices
