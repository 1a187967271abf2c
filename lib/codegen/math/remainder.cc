#include "codegen/math/functions.h"
#include "codegen/math/libm.h"
#include "codegen/math/pair.h"
#include "codegen/math/polynomial.h"

namespace kiln::codegen {
namespace {

// Long division of scalars, a bit at a time. Doubling, halving and each difference are exact.
Value RemainderByBits(Value x, Value y) {
  Code& code = x.code();
  const Value a = Abs(x), b = Abs(y), is_defined = (a < kInfinite) & (b > 0);
  const Value largest = code.While(
      {b}, [&](const Values& v) { return is_defined & (v[0] + v[0] <= a); },
      [](const Values& v) { return Values{v[0] + v[0]}; })[0];
  const Value rest = code.While(
      {a, largest}, [&](const Values& v) { return is_defined & (v[0] >= b); },
      [](const Values& v) {
        return Values{Select(v[0] >= v[1], v[0] - v[1], v[0]), v[1] * 0.5};
      })[0];
  return Select(is_defined, CopySign(rest, x), Like(x, kNotANumber));
}

}  // namespace

// The nearest multiple of the divisor leaves a difference that is a float. It is computed exactly
// if the quotient is short and the divisor is far from both ends of the range.
Value FloatRemainder(Value x, Value y) {
  const bool has_fma = x.code().target().has_fma;
  const Scalar type = has_fma ? x.type() : Scalar::kF64;
  const double whole = type == Scalar::kF32 ? 0x1p23 : 0x1p52;
  const Value a = Cast(Abs(x), type), b = Cast(Abs(y), type), ratio = a / b;
  const Value difference = Residual(-(ratio + whole - whole), b, a);
  const Value rest = Select(difference < 0, difference + b, difference);
  const Value is_exact = (ratio < (has_fma ? whole / 2 : 0x1p23)) & (b > 0x1p-100) & (b < 0x1p100);
  return OrLibm(~is_exact, "fmod", {x, y}, CopySign(Cast(rest, x.type()), x),
                [](const Values& one) { return RemainderByBits(one[0], one[1]); });
}

}  // namespace kiln::codegen
