// A view of matrices in memory, through which one algorithm's code serves two ways of filling
// vectors. Either there is one matrix, an *element* is a scalar and a *strip* is a vector of
// neighbours in a row; or there is a matrix for each lane, and both are one place in all of them.
#ifndef KILN_CPU_ROUTINES_MATRICES_MATRIX_H_
#define KILN_CPU_ROUTINES_MATRICES_MATRIX_H_

#include <cstdint>
#include <functional>

#include "cpu/routines/matrices/number.h"

namespace kiln::cpu::matrices {

struct Range {
  Operand begin, end;
};

// Rows and columns are numbered by kS64 scalars, or by numbers.
struct Matrix {
  // Pointers to the two parts of the first element. Integers are like real numbers.
  Value re, im;
  Scalar type = Scalar::kF32;
  // How many matrices lie side by side.
  int lanes = 1;
  // The columns are stored in panels of this width, each with all its rows together.
  int64_t width = 0;
  // In scalars.
  int64_t panel_stride = 0, row_stride = 0, column_stride = 0;
  // The columns in a strip, a power of two that divides the width, and the target's registers.
  int strip = 1, register_lanes = 1, registers = 16;
  bool is_conjugated = false, is_transposed = false;
  // If set, the row that has its diagonal in column 0. Strips change nothing below the diagonal.
  Value diagonal;

  bool is_complex() const { return static_cast<bool>(im); }
  Code& code() const { return re.code(); }
  Value Index(Operand i) const { return i.Beside(code().Index(0)); }
  // `x` in each lane of an element, or of a strip.
  Number Element(Operand x) const;
  Number Filled(Operand x) const;
  // A row's number, as an element of an integer matrix.
  Value RowNumber(Operand i) const { return Splat(Cast(Index(i), Scalar::kS32), lanes); }

  // Other views of the same memory. One that is transposed, or has its columns reversed, has no
  // strips.
  Matrix Panel(Operand number) const;
  Matrix From(Operand row, Operand column) const;
  // With the widest strips that take at most this many registers, for both parts together.
  Matrix InRegisters(int count) const;
  Matrix Conjugated() const;
  Matrix Transposed() const;
  Matrix AsStored() const { return is_transposed ? Transposed() : *this; }
  Matrix Adjoint() const { return Transposed().Conjugated(); }
  // The first `count` rows, or rows and columns, from last to first.
  Matrix WithRowsReversed(Operand count) const;
  Matrix Reversed(Operand count) const;

  Number At(Operand i, Operand j) const;
  void Set(Operand i, Operand j, Number x) const;
  // The strip that starts at column `j`.
  Number Strip(Operand i, Operand j) const;
  void SetStrip(Operand i, Operand j, Number x) const;
  // The number of each column in that strip.
  Value Columns(Operand j) const;
  Value IsAtOrAfter(Operand j, Operand column) const;
  Value IsAt(Operand j, Operand column) const;
  // Whether the column is at or after `first`, for a strip that ForStrips(first) visits.
  Value IsVisited(Operand j, Operand first) const;
  // An element from all the columns of a strip.
  Number SumOf(Number x) const;
  Value LargestOf(Value x) const;

  // The first column of the strip that holds this one.
  Value StripOf(Operand column) const;
  // Visits the strips of a panel that hold column `first` and those after it.
  void ForStrips(Operand first, const std::function<void(Value j)>& body) const;
  Values ForStrips(Operand first, const Values& carried,
                   const std::function<Values(Value j, const Values& carried)>& body) const;
  void For(Operand begin, Operand end, const std::function<void(Value i)>& body) const;
  // The same from the last to the first.
  void ForDown(Operand begin, Operand end, const std::function<void(Value i)>& body) const;
  Values For(Operand begin, Operand end, const Values& carried,
             const std::function<Values(Value i, const Values& carried)>& body) const;
};

// These work on one panel. `other` is an integer element, from `row` to below `end`.
void SwapRows(const Matrix& a, Value row, Value other, Operand end);
void ScaleRow(const Matrix& a, Value row, Number factor, Operand first_column = 0);
// In squares of `side`, which divides both numbers.
void CopyTransposed(const Matrix& to, const Matrix& from, Operand rows, Operand columns, int side);
// Ones from (diagonal, 0) on, and zeros elsewhere.
void SetToIdentity(const Matrix& a, int64_t rows, Operand diagonal = 0);

}  // namespace kiln::cpu::matrices

#endif  // KILN_CPU_ROUTINES_MATRICES_MATRIX_H_
