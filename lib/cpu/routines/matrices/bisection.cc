#include "cpu/routines/matrices/bisection.h"

#include "cpu/thresholds.h"
#include "ir/dims.h"

namespace kiln::cpu::matrices {

bool Bisects(const Problem& p) {
  return p.count == 0 && p.lanes == 1 && p.columns >= kFewestBisected;
}

Array ValuesArray(const Problem& p) {
  return {Array::kOut, Array::kReals, 1, RoundUp(p.columns, Bisects(p) ? kBisectedTogether : 1)};
}

// A bit at a time, of an integer that has the order of the floats. The matrix less x has a negative
// pivot for each eigenvalue below x.
Value Bisect(const Matrix& d, const Matrix& e, int64_t n, Value ranks) {
  const int64_t bits = int64_t{8} * ByteWidth(d.type);
  const Value zero = Splat(Like(ranks, 0), ranks.lanes()), sign = Like(ranks, 1) << (bits - 1);
  const auto as_float = [&](Value key) {
    return Bitcast(Select(key < 0, key ^ sign, ~key), d.type);
  };
  const Value key = d.For(0, bits, {zero}, [&](Value bit, const Values& known) {
    const Value tried = known[0] | (Like(ranks, 1) << Cast(-bit + (bits - 1), ranks.type()));
    const Value x = as_float(tried);
    const Values counted =
        d.For(0, n, {zero, Bitcast(zero, d.type)}, [&](Value i, const Values& state) {
          const Value pivot = (d.At(i, 0).re - x) - state[1], beside = e.At(i, 0).re;
          const Value safe = Select(Equal(pivot, 0), Like(x, LeastNormal(d.type)), pivot);
          return Values{Select(pivot < 0, state[0] + 1, state[0]), (beside * beside) / safe};
        });
    return Values{Select(counted[0] <= ranks, tried, known[0])};
  })[0];
  const Value value = as_float(key);
  return Select(Abs(value) < LeastNormal(d.type), Like(value, 0), value);
}

}  // namespace kiln::cpu::matrices
