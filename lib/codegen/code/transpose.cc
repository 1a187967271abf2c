// Each shuffle here is one instruction on every target: first within the 16-byte pieces of a
// register, and then of whole pieces.
#include "codegen/code/transpose.h"

#include <algorithm>
#include <bit>

#include "ir/dims.h"

namespace kiln::codegen {
namespace {

constexpr int kPieceBytes = 16;

// Alternates the lanes of one half of each piece of `a` with those of `b`.
Value Zip(Value a, Value b, int piece, int half) {
  Dims picks;
  for (int i = 0; i < a.lanes(); ++i)
    picks.push_back(i % 2 * a.lanes() + i / piece * piece + (half * piece + i % piece) / 2);
  return Shuffle(a, b, picks);
}

// The even or the odd pieces of `a` followed by `b`.
Value Unzip(Value a, Value b, int piece, int parity) {
  Dims picks;
  for (int i = 0; i < a.lanes(); ++i) picks.push_back((i / piece * 2 + parity) * piece + i % piece);
  return Shuffle(a, b, picks);
}

Values TransposeSquare(Values rows) {
  const int size = rows[0].lanes();
  const int piece = std::min(size, kPieceBytes / ByteWidth(rows[0].type()));
  for (int done = 1; done < size; done *= 2) {
    const Values before = rows;
    for (int i = 0; i < size; ++i) {
      if (done < piece) {
        const int first = i / piece * piece + i % piece / 2;
        rows[i] = Zip(before[first], before[first + piece / 2], piece, i % 2);
      } else {
        const int first = i % (size / 2) / piece * 2 * piece + i % piece;
        rows[i] = Unzip(before[first], before[first + piece], piece, i / (size / 2));
      }
    }
  }
  return rows;
}

}  // namespace

Values TransposeLanes(const Values& rows) {
  const int count = static_cast<int>(rows.size()), lanes = rows[0].lanes();
  if (lanes == 1) return {Concatenate(rows)};
  const int size = static_cast<int>(std::bit_ceil<unsigned>(std::max(count, lanes)));
  const Dims widened = Join(Sequence(0, lanes), Dims(size - lanes, lanes - 1));
  Values square;
  for (Value row : rows) square.push_back(lanes == size ? row : Shuffle(row, row, widened));
  square.resize(size, square.back());
  Values columns = TransposeSquare(square);
  columns.resize(lanes);
  for (Value& column : columns) column = LaneRange(column, 0, count);
  return columns;
}

}  // namespace kiln::codegen
