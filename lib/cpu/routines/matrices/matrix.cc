#include "cpu/routines/matrices/matrix.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/dims.h"

namespace kiln::cpu::matrices {
namespace {

Matrix Advanced(Matrix a, Value offset) {
  a.re = Advance(a.re, a.type, offset);
  if (a.im) a.im = Advance(a.im, a.type, offset);
  return a;
}

Number Read(const Matrix& a, int lanes) {
  const Number x = EachPart({a.re, a.im}, [&](Value at) { return Load(at, a.type, lanes); });
  return a.is_conjugated ? Conjugate(x) : x;
}

void Write(const Matrix& a, Number x, int lanes) {
  if (a.is_conjugated) x = Conjugate(x);
  Store(a.re, Splat(x.re, lanes));
  if (a.im) Store(a.im, Splat(x.im ? x.im : Like(x.re, 0), lanes));
}

Number Repeated(const Matrix& a, Operand x, int lanes) {
  const Value zero = Splat(a.code().Integer(a.type, 0), lanes);
  return RealLike({zero, a.im ? zero : Value()}, x);
}

void SwapRowsWhere(const Matrix& a, Value row, Value other, Value swaps) {
  a.ForStrips(0, [&](Value j) {
    const Number x = a.Strip(row, j), y = a.Strip(other, j);
    a.SetStrip(row, j, Choose(swaps, y, x));
    a.SetStrip(other, j, Choose(swaps, x, y));
  });
}

}  // namespace

Number Matrix::Element(Operand x) const { return Repeated(*this, x, lanes); }
Number Matrix::Filled(Operand x) const { return Repeated(*this, x, lanes * strip); }

Matrix Matrix::Panel(Operand number) const { return Advanced(*this, Index(number) * panel_stride); }

// Rows and columns are added apart, so that a loop over either keeps the other's address.
Matrix Matrix::From(Operand row, Operand column) const {
  return Advanced(Advanced(*this, Index(row) * row_stride), Index(column) * column_stride);
}

Matrix Matrix::InRegisters(int count) const {
  Matrix view = *this;
  if (lanes > 1) return view;
  const int most = std::max(count / (im ? 2 : 1), 1) * register_lanes;
  view.strip = static_cast<int>(std::gcd(width, most));
  return view;
}

Matrix Matrix::Conjugated() const {
  Matrix view = *this;
  view.is_conjugated = !is_conjugated;
  return view;
}

Matrix Matrix::Transposed() const {
  Matrix view = *this;
  std::swap(view.row_stride, view.column_stride);
  view.is_transposed = !is_transposed;
  return view;
}

Matrix Matrix::WithRowsReversed(Operand count) const {
  Matrix view = From(Index(count) - 1, 0);
  view.row_stride = -row_stride;
  return view;
}

Matrix Matrix::Reversed(Operand count) const {
  return WithRowsReversed(count).Transposed().WithRowsReversed(count).Transposed();
}

Number Matrix::At(Operand i, Operand j) const { return Read(From(i, j), lanes); }
void Matrix::Set(Operand i, Operand j, Number x) const { Write(From(i, j), x, lanes); }
Number Matrix::Strip(Operand i, Operand j) const { return Read(From(i, j), lanes * strip); }

void Matrix::SetStrip(Operand i, Operand j, Number x) const {
  if (diagonal) x = Choose(IsAtOrAfter(j, Index(i) - diagonal), x, Strip(i, j));
  Write(From(i, j), x, lanes * strip);
}

Value Matrix::Columns(Operand j) const {
  const Scalar integer = SignedScalar(ByteWidth(type));
  return code().Integers(integer, Sequence(0, strip)) + Cast(Index(j), integer);
}

Value Matrix::IsAtOrAfter(Operand j, Operand column) const {
  return Columns(0) >= Cast(Index(column) - j, Columns(0).type());
}

Value Matrix::IsAt(Operand j, Operand column) const {
  return Equal(Columns(0), Cast(Index(column) - j, Columns(0).type()));
}

Value Matrix::IsVisited(Operand j, Operand first) const {
  const bool is_whole = strip == 1 || KnownInteger(Index(first)) == 0;
  return is_whole ? code().Integer(Scalar::kBool, 1) : IsAtOrAfter(j, first);
}

Number Matrix::SumOf(Number x) const {
  if (lanes > 1) return x;
  return EachPart(x, [](Value part) { return Across(part, std::plus<Value>()); });
}

Value Matrix::LargestOf(Value x) const { return lanes > 1 ? x : Across(x, Max); }

Value Matrix::StripOf(Operand column) const { return Index(column) & -strip; }

Values Matrix::ForStrips(Operand first, const Values& carried,
                         const std::function<Values(Value, const Values&)>& body) const {
  if (strip > 1 && strip == width) return body(Index(0), carried);
  return code().For(StripOf(first), Index(width), strip, carried, body);
}

void Matrix::ForStrips(Operand first, const std::function<void(Value)>& body) const {
  ForStrips(first, {}, [&](Value j, const Values&) {
    body(j);
    return Values{};
  });
}

void Matrix::For(Operand begin, Operand end, const std::function<void(Value)>& body) const {
  code().For(Index(begin), Index(end), 1, body);
}

void Matrix::ForDown(Operand begin, Operand end, const std::function<void(Value)>& body) const {
  For(begin, end, [&](Value i) { body(Index(begin) + end - 1 - i); });
}

Values Matrix::For(Operand begin, Operand end, const Values& carried,
                   const std::function<Values(Value, const Values&)>& body) const {
  return code().For(Index(begin), Index(end), 1, carried, body);
}

void SwapRows(const Matrix& a, Value row, Value other, Operand end) {
  Code& code = a.code();
  const Value moves = NotEqual(other, a.RowNumber(row));
  code.If(Any(moves), [&] {
    if (a.lanes == 1) {
      const Value within = Min(Max(Cast(other, Scalar::kS64), row), a.Index(end) - 1);
      return SwapRowsWhere(a, row, within, code.Integer(Scalar::kBool, 1));
    }
    a.For(row + 1, end, [&](Value i) {
      const Value swaps = Equal(other, a.RowNumber(i));
      code.If(Any(swaps), [&] { SwapRowsWhere(a, row, i, swaps); });
    });
  });
}

void ScaleRow(const Matrix& a, Value row, Number factor, Operand first_column) {
  a.ForStrips(first_column, [&](Value j) { a.SetStrip(row, j, factor * a.Strip(row, j)); });
}

void CopyTransposed(const Matrix& to, const Matrix& from, Operand rows, Operand columns, int side) {
  Dims low, high;
  for (int64_t i = 0; i < side / 2; ++i) {
    low = Join(low, Dims{i, side + i});
    high = Join(high, Dims{side / 2 + i, side + side / 2 + i});
  }
  Code& code = to.code();
  code.For(to.Index(0), to.Index(rows), side, [&](Value i) {
    code.For(to.Index(0), to.Index(columns), side, [&](Value j) {
      for (const auto part : {&Matrix::re, &Matrix::im}) {
        if (!(to.*part)) continue;
        Values square;
        for (int r = 0; r < side; ++r)
          square.push_back(Load(from.From(i, j).From(r, 0).*part, to.type, side));
        // Each round interleaves the first half of the rows with the second.
        for (int round = 1; round < side; round *= 2) {
          Values next;
          for (int r = 0; r < side / 2; ++r) {
            for (const Dims& picks : {low, high})
              next.push_back(Shuffle(square[r], square[side / 2 + r], picks));
          }
          square = next;
        }
        for (int r = 0; r < side; ++r) Store(to.From(j, i).From(r, 0).*part, square[r]);
      }
    });
  });
}

void SetToIdentity(const Matrix& a, int64_t rows, Operand diagonal) {
  a.For(0, rows, [&](Value i) {
    a.ForStrips(0, [&](Value j) {
      a.SetStrip(i, j, Choose(a.IsAt(j, i - diagonal), a.Filled(1), a.Filled(0)));
    });
  });
}

}  // namespace kiln::cpu::matrices
