// In f64, no f32 overflows, underflows or loses much to cancellation, so plain formulas will do.
#include <numbers>

#include "codegen/math/arguments.h"
#include "codegen/math/functions.h"
#include "codegen/math/polynomial.h"

namespace kiln::codegen {
namespace {

using enum Scalar;
using std::numbers::ln2;
using std::numbers::log2e;

// e^x to 32 bits, as far as f32 reaches.
Value WideExp(Value x) {
  x = AtMost(AtLeast(x, -110), 110);
  const Nearest n = NearestInteger(x, log2e, 1023);
  const Value r = Fma(n.number, -ln2, x);
  return Polynomial(r, {1, 1, 0.500000004419017, 0.166666663702837, 0.0416663607916293,
                        0.0083333893917818, 0.00139406376423419, 0.000198458785628364}) *
         PowerOfTwo(n.bits);
}

// log(x) to 37 bits, for x that is not denormal: n ln 2 + 2 atanh((m - 1) / (m + 1)).
Value WideLog(Value x) {
  constexpr int64_t kOne = 0x3FF0000000000000, kSqrtHalf = 0x3FE6A09E667F3BCD;
  const Value bits = AsUnsigned(x);
  const Value field = (bits + (kOne - kSqrtHalf)) >> 52;
  const Value n = Bitcast(field | AsUnsigned(Like(x, 0x1p52)), kF64) - (0x1p52 + 1023);
  const Value m = Bitcast(bits - (field << 52) + kOne, kF64);
  const Value s = (m - 1) / (m + 1);
  const Value series = Polynomial(
      s * s, {2, 0.666666656441516, 0.400003355137225, 0.285372864647254, 0.235825975455986});
  const Value log = Select(x < kInfinite, Fma(n, ln2, s * series), x);
  return Select(x > 0, log, Select(Equal(x, 0), Like(x, -kInfinite), Like(x, kNotANumber)));
}

Value WideAbs(Value x) { return Cast(Abs(x), kF64); }

// An odd function that is x + O(x^3), from its value at |x|.
Value OddAndNearIdentity(Value x, Value wide) {
  return Select(Abs(x) < 0x1p-12, x, CopySign(Cast(wide, kF32), x));
}

}  // namespace

Value Power(Value x, Value y) {
  const Value log_of_result = Cast(y, kF64) * WideLog(WideAbs(x));
  return FinishPower(x, y, Cast(WideExp(log_of_result), kF32));
}

Value Cbrt(Value x) { return CopySign(Cast(WideExp(WideLog(WideAbs(x)) * (1.0 / 3)), kF32), x); }

Value Sinh(Value x) {
  const Value e = WideExp(WideAbs(x));
  return OddAndNearIdentity(x, Fma(e, 0.5, Like(e, -0.5) / e));
}

Value Cosh(Value x) {
  const Value e = WideExp(WideAbs(x));
  return Cast(Fma(e, 0.5, Like(e, 0.5) / e), kF32);
}

Value Asinh(Value x) {
  const Value a = WideAbs(x);
  return OddAndNearIdentity(x, WideLog(a + Sqrt(Fma(a, a, 1))));
}

Value Acosh(Value x) {
  const Value a = Cast(x, kF64);
  return Select(x < 1, Like(x, kNotANumber), Cast(WideLog(a + Sqrt(Fma(a, a, -1))), kF32));
}

Value Atanh(Value x) {
  const Value a = WideAbs(x);
  return OddAndNearIdentity(x, WideLog((a + 1) / (Like(a, 1) - a)) * 0.5);
}

}  // namespace kiln::codegen
