// Householder's QR, and the product of its reflectors. Those of one panel, V, are applied to
// another together: take adjoint(V) C, substitute with V's Gram matrix, and subtract V times that.
#include <algorithm>

#include "cpu/routines/matrices/algorithm.h"
#include "cpu/routines/matrices/products.h"
#include "cpu/routines/matrices/reflectors.h"
#include "ir/dims.h"

namespace kiln::cpu::matrices {
namespace {

// In elements: a whole register of any target, and the squares that are transposed.
int64_t Alignment(const Problem& p) { return p.is_double ? 8 : 16; }
constexpr int kTransposedSide = 8;

// The reflectors of one panel, from the row where the first begins.
class Block {
 public:
  // The arrays begin with the factors, tau, and two squares for each panel.
  Block(const Problem& p, const Piece& piece, int64_t reflectors, Value number)
      : piece_(piece),
        width_(p.by_columns ? p.columns : p.width),
        first_(number * width_),
        rows_(-first_ + p.rows),
        count_(AtMost(-first_ + reflectors, width_)),
        v_(ForTiles(piece.arrays[0].Panel(number).From(first_, 0))),
        tau_(piece.arrays[1].From(0, first_)) {}

  void Factor() const { FactorIn(v_); }

  // Strips down the columns are quicker, if they are long.
  void FactorByColumns(const Matrix& room) const {
    const Value rows = -first_ + room.width;
    CopyTransposed(room, v_, rows, width_, kTransposedSide);
    FactorIn(room.Transposed());
    CopyTransposed(v_, room, width_, rows, kTransposedSide);
  }

  // Multiplies the same panel of the identity by them, one at a time.
  void ApplyEach(const Matrix& q) const {
    v_.ForDown(0, count_,
               [&](Value k) { Reflect(q, {k, width_}, v_.From(0, k), k, rows_, tau_.At(0, k)); });
  }

  // Writes the top of V with its ones and zeros, and minus the Gram matrix.
  void Prepare() const {
    v_.For(0, AtMost(rows_, width_), [&](Value i) {
      v_.ForStrips(0, [&](Value j) {
        const Number implied = Choose(v_.IsAt(j, i), v_.Filled(1), v_.Filled(0));
        Top().SetStrip(i, j, Choose(v_.IsAtOrAfter(j, i), implied, v_.Strip(i, j)));
      });
    });
    Clear(Gram());
    ForSquares([&](const Matrix& v, Value, Value rows) {
      SubtractProduct(Gram(), v.Adjoint(), v, count_, rows);
    });
  }

  // Multiplies a panel by the product of the reflectors, or by its adjoint.
  void Apply(const Matrix& panel, bool adjoint) const {
    const Matrix c = ForTiles(panel.From(first_, 0));
    const Matrix y = ForTiles(piece_.scratch(Array::kNumbers, width_, width_));
    Clear(y);
    ForSquares([&](const Matrix& v, Value row, Value rows) {
      SubtractProduct(y, v.Adjoint(), c.From(row, 0), count_, rows);
    });
    const Matrix in_order = adjoint ? y : y.WithRowsReversed(count_);
    const Matrix tau = adjoint ? tau_.Adjoint() : tau_.Transposed().WithRowsReversed(count_);
    Substitute(adjoint ? Gram() : Gram().Reversed(count_), in_order, {0, count_}, {0, count_},
               [&](Value i) { ScaleRow(in_order, i, -tau.At(i, 0)); });
    ForSquares([&](const Matrix& v, Value row, Value rows) {
      SubtractProduct(c.From(row, 0), v, y, rows, count_);
    });
  }

  Value count() const { return count_; }

 private:
  void FactorIn(const Matrix& a) const {
    a.For(0, count_, [&](Value k) {
      const Number tau = MakeReflector(a.From(0, k), k, rows_);
      tau_.Set(0, k, tau);
      Reflect(a, {k + 1, width_}, a.From(0, k), k, rows_, Conjugate(tau));
    });
  }

  Matrix Top() const { return ForTiles(piece_.arrays[2].From(first_ * 2, 0)); }
  Matrix Gram() const { return Top().From(width_, 0); }

  void Clear(const Matrix& square) const { SetToIdentity(square, width_, /*diagonal=*/width_); }

  // Goes down V, a square at a time.
  void ForSquares(const std::function<void(const Matrix& v, Value row, Value rows)>& body) const {
    v_.code().For(v_.Index(0), rows_, width_, [&](Value row) {
      Matrix v = v_.From(row, 0);
      const Matrix top = Top();
      v.re = Select(Equal(row, 0), top.re, v.re);
      if (v.im) v.im = Select(Equal(row, 0), top.im, v.im);
      body(v, row, AtMost(rows_ - row, width_));
    });
  }

  const Piece& piece_;
  const int64_t width_;
  const Value first_, rows_, count_;
  const Matrix v_, tau_;
};

// As in LU, the first piece goes on to factor the next panel.
void FactorStep(const Problem& p, const Piece& piece) {
  Code& code = piece.step.code();
  const int64_t reflectors = std::min(p.rows, p.columns);
  if (p.panels() > 1) {
    code.If(piece.step > 0, [&] {
      Block(p, piece, reflectors, piece.step - 1)
          .Apply(piece.arrays[0].Panel(piece.step + piece.number), /*adjoint=*/true);
    });
  }
  const Block next(p, piece, reflectors, piece.step);
  code.If(Equal(piece.number, 0) & (next.count() > 0), [&] {
    if (p.panels() == 1) return next.Factor();
    next.FactorByColumns(piece.arrays[3]);
    code.If(piece.step < p.panels() - 1, [&] { next.Prepare(); });
  });
}

void PrepareBlock(const Problem& p, const Piece& piece) {
  Block(p, piece, p.count, piece.number).Prepare();
}

// No later block changes a panel of the identity. Long and short pieces alternate.
void MultiplyPanel(const Problem& p, const Piece& piece) {
  const Value half = piece.number >> 1;
  const Value number = Select(Equal(piece.number & 1, 0), -half + (p.panels() - 1), half);
  const Matrix q = ForTiles(piece.arrays[3].Panel(number));
  SetToIdentity(q.AsStored(), p.by_columns ? p.columns : p.rows, number * p.width);
  if (p.panels() == 1) return Block(p, piece, p.count, q.Index(0)).ApplyEach(q);
  q.ForDown(0, AtMost(number + 1, CeilDiv(p.count, p.width)),
            [&](Value block) { Block(p, piece, p.count, block).Apply(q, /*adjoint=*/false); });
}

void ApplyToPanel(const Problem& p, const Piece& piece) {
  const Matrix c = piece.arrays[3].Panel(piece.number);
  const int64_t blocks = CeilDiv(p.count, p.width);
  c.For(0, blocks, [&](Value i) {
    Block(p, piece, p.count, p.is_conjugated ? i : -i + (blocks - 1)).Apply(c, p.is_conjugated);
  });
}

Array Squares(const Problem& p, int64_t blocks) {
  return {Array::kWork, Array::kNumbers, std::max<int64_t>(2 * blocks * p.width, 1), p.width};
}

// Several panels have rows of zeros below them, up to a whole register.
Array Factors(Array::Role role, const Problem& p) {
  Array factors = MainArray(role, p);
  if (p.panels() > 1) factors.rows = RoundUp(p.rows, Alignment(p));
  return factors;
}

double MultiplyAdds(const Problem& p) {
  const auto order = static_cast<double>(std::min(p.rows, p.columns));
  return (std::max(p.rows, p.columns) - order / 3) * order * order;
}

}  // namespace

Algorithm Qr(const Problem& p) {
  const int64_t reflectors = std::min(p.rows, p.columns), blocks = CeilDiv(reflectors, p.width);
  if (p.panels() > 1 && p.width % Alignment(p) != 0) return {};
  const Array factors = Factors(Array::kInOut, p);
  Algorithm qr = {
      {factors, {Array::kOut, Array::kNumbers, 1, reflectors}},
      {{{{FactorStep, p.panels(), /*shrinks=*/true}}, std::min(p.panels(), blocks + 1)}},
      MultiplyAdds(p)};
  if (p.panels() > 1)
    qr.arrays = Join(qr.arrays, std::vector{Squares(p, blocks), Array{Array::kWork, Array::kNumbers,
                                                                      p.width, factors.rows}});
  return qr;
}

Algorithm HouseholderProduct(const Problem& p) {
  if (p.count < 1 || p.count > p.columns || p.columns > p.rows) return {};
  const int64_t blocks = CeilDiv(p.count, p.width);
  Algorithm product = {{Factors(Array::kIn, p),
                        {Array::kIn, Array::kNumbers, 1, p.count},
                        Squares(p, p.panels() > 1 ? blocks : 0),
                        MainArray(Array::kOut, p)},
                       {},
                       MultiplyAdds(p)};
  if (p.panels() > 1) product.phases.push_back({{{PrepareBlock, blocks}}});
  product.phases.push_back({{{MultiplyPanel, p.panels()}}});
  return product;
}

Algorithm ApplyReflectors(const Problem& p) {
  if (p.count < 1 || p.count > p.rows || p.lanes > 1) return {};
  const int64_t blocks = CeilDiv(p.count, p.width);
  return {{{Array::kIn, Array::kNumbers, p.rows, p.width, blocks},
           {Array::kIn, Array::kNumbers, 1, p.count},
           Squares(p, blocks),
           MainArray(Array::kInOut, p)},
          {{{{PrepareBlock, blocks}}}, {{{ApplyToPanel, p.panels()}}}},
          (2.0 * p.rows - p.count) * p.count * p.columns};
}

}  // namespace kiln::cpu::matrices
