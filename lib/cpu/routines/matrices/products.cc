#include "cpu/routines/matrices/products.h"

#include <algorithm>
#include <vector>

#include "cpu/thresholds.h"
#include "ir/dims.h"

namespace kiln::cpu::matrices {
namespace {

// The rows that are left over go in pairs.
constexpr int kShortTile = 2;

// The registers that the sums leave hold one strip and the element that multiplies it.
int TileHeight(const Matrix& c) {
  const int64_t parts = c.im ? 2 : 1;
  const int64_t each = parts * CeilDiv(int64_t{c.strip} * c.lanes, c.register_lanes);
  const int64_t fitting = (c.registers - each - parts) / each;
  return static_cast<int>(std::clamp<int64_t>(fitting, kShortTile, kMostSubstitutedTogether));
}

// No strip that is left of the diagonal changes.
Value FirstColumn(const Matrix& c, Value row, Operand first) {
  return c.diagonal ? AtLeast(row - c.diagonal, first) : c.Index(first);
}

// A row may be listed twice, since all are read before any is written.
void SubtractTile(const Matrix& c, const Matrix& a, const Matrix& b, const Values& rows,
                  const Range& depth, Operand first_column) {
  // A conjugate's sign goes to the strips, where it costs nothing.
  const Matrix stored = a.is_conjugated ? a.Conjugated() : a;
  c.ForStrips(FirstColumn(c, rows[0], first_column), [&](Value j) {
    Values start;
    for (Value i : rows) start = Join(start, Parts(c.Strip(i, j)));
    const Values end = c.For(depth.begin, depth.end, start, [&](Value k, const Values& sums) {
      const Number strip = b.Strip(k, j);
      Values next;
      for (size_t r = 0; r < rows.size(); ++r) {
        const Number factor = stored.From(0, k).At(rows[r], 0);
        Number sum = MinusProduct(FromParts(sums, r, c.is_complex()), {factor.re}, strip);
        if (factor.im) {
          const Number turned = {-strip.im, strip.re};
          sum = MinusProduct(sum, {factor.im}, a.is_conjugated ? -turned : turned);
        }
        next = Join(next, Parts(sum));
      }
      return next;
    });
    for (size_t r = 0; r < rows.size(); ++r)
      c.SetStrip(rows[r], j, FromParts(end, r, c.is_complex()));
  });
}

// Takes the rows a tile at a time. `depth_of` and `after` are given the tile's first row.
void ForEachTile(const Matrix& c, const Matrix& a, const Matrix& b, const Range& rows,
                 Operand first_column, const std::function<Range(Value first)>& depth_of,
                 const std::function<void(Value first, Value end)>& after) {
  Code& code = c.code();
  const int height = TileHeight(c);
  const Value end = c.Index(rows.end);
  const auto tile = [&](const Values& state) {
    const Value first = state[0], is_full = first + height <= end;
    const Range depth = depth_of(first);
    code.If(c.Index(depth.begin) < depth.end, [&] {
      const auto full = [&] {
        Values list;
        for (int r = 0; r < height; ++r) list.push_back(first + r);
        SubtractTile(c, a, b, list, depth, first_column);
        return Values{};
      };
      code.IfElse(is_full, full, [&] {
        SubtractTile(c, a, b, {first, Min(first + 1, end - 1)}, depth, first_column);
        return Values{};
      });
    });
    const Value next = Select(is_full, first + height, Min(first + kShortTile, end));
    if (after) after(first, next);
    return Values{next};
  };
  code.While({c.Index(rows.begin)}, [&](const Values& state) { return state[0] < end; }, tile);
}

}  // namespace

Matrix ForTiles(const Matrix& a) { return a.InRegisters(a.registers / kRegistersPerStrip); }

void SubtractProduct(const Matrix& c, const Matrix& a, const Matrix& b, Operand rows,
                     Operand depth) {
  ForEachTile(c, a, b, {0, rows}, 0, [&](Value) { return Range{0, depth}; }, nullptr);
}

void Substitute(const Matrix& a, const Matrix& x, const Range& solved, const Range& rows,
                const std::function<void(Value)>& finish, Operand first_column) {
  Code& code = x.code();
  code.For(x.Index(solved.begin), x.Index(solved.end), kSubstitutedRows, [&](Value begin) {
    const Value end = AtMost(begin + kSubstitutedRows, solved.end);
    const auto within_tile = [&](Value first, Value i) {
      x.ForStrips(FirstColumn(x, i, first_column), [&](Value j) {
        const auto subtract = [&](Value k, const Values& rest) {
          return Parts(MinusProduct(FromParts(rest), a.At(i, k), x.Strip(k, j)));
        };
        x.SetStrip(i, j, FromParts(x.For(first, Min(i, end), Parts(x.Strip(i, j)), subtract)));
      });
      if (finish) code.If(i < end, [&] { finish(i); });
    };
    ForEachTile(
        x, a, x, {AtLeast(begin, rows.begin), rows.end}, first_column,
        [&](Value first) { return Range{begin, Min(first, end)}; },
        [&](Value first, Value next) {
          code.If(first < end,
                  [&] { x.For(first, next, [&](Value i) { within_tile(first, i); }); });
        });
  });
}

}  // namespace kiln::cpu::matrices
