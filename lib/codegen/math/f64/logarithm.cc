// With s = f / (2 + f), log(1 + f) = 2 atanh(s), which is a short series in s^2.
#include <numbers>

#include "codegen/math/arguments.h"
#include "codegen/math/f64/functions.h"
#include "codegen/math/polynomial.h"

namespace kiln::codegen::f64 {
namespace {

using std::numbers::log2e;

// f - log(1 + f) = s times this, since 2s = f - sf.
Value Shortfall(Value f, Value s) {
  const Value z = s * s;
  return Fma(-z,
             ShallowPolynomial(
                 z, {0.6666666666666734, 0.399999999994166, 0.285714287420462, 0.22222198602297594,
                     0.18183563038037534, 0.15314079038425543, 0.1479570092637458}),
             f);
}

// A low part that may be added to its high part even if that is infinite.
Value WithoutNan(Value low) { return Min(low, Like(low, 1)); }

// exponent ln 2 + log(1 + f + extra), where `extra`, if given, is about the last place of 1.
Value JoinLog(Value exponent, Value f, Value extra = {}) {
  const Value s = f / (f + 2);
  const Pair head = OrderedSum(exponent * kLn2High, f);
  Value low = Fma(exponent, kLn2Low, WithoutNan(head.low));
  // The factor is close to 1 / (1 + f).
  if (extra) low = Fma(extra, Polynomial(s, {1, -2, 2}), low);
  return head.high + Fma(-s, Shortfall(f, s), low);
}

// log(x) + doublings ln 2
Value LogOfPair(Pair x, Operand doublings = 0) {
  const LogParts parts = SplitForLog(x.high);
  const Value extra = Select(x.high < 0x1p60, x.low * parts.scale, Like(x.low, 0));
  return JoinLog(parts.exponent + doublings, parts.fraction, extra);
}

// log(a + sqrt(a^2 + offset)). For a large `a` that is log(2a), whose square might overflow.
Value InverseHyperbolic(Value a, double offset) {
  const Pair square = ExactProduct(a, a), shifted = ExactSum(square.high, Like(a, offset));
  const Pair radicand = OrderedSum(shifted.high, shifted.low + square.low);
  const Value root = Sqrt(radicand.high);
  const Value residual = Residual(-root, root, radicand.high) + radicand.low;
  const Pair sum = ExactSum(a, root);
  const Value low = sum.low + residual / AtLeast(root + root, 0x1p-100);
  const Value is_large = a > 0x1p28;
  return LogOfPair(Select(is_large, Pair{a, Like(a, 0)}, Pair{sum.high, low}),
                   Select(is_large, Like(a, 1), Like(a, 0)));
}

// log(x) to 64 bits, because a power multiplies its error by up to 745.
Pair PreciseLog(Value x) {
  constexpr double kTwoThirdsLow = 3.700743415417188e-17;
  const LogParts parts = SplitForLog(x);
  const Value f = parts.fraction, s = f / (f + 2);
  const Pair z = ExactProduct(s, s), cube = Product(z, s);
  const Value series =
      Fma(ShallowPolynomial(z.high, {0.2857142857144384, 0.2222222221778967, 0.18181818844011832,
                                     0.1538455842653861, 0.13336264601878842, 0.11675778134098147,
                                     0.11981778646850356}),
          z.high, 0.3999999999999998);
  const Pair factor = OrderedSum(Like(x, 2.0 / 3), Fma(series, z.high, kTwoThirdsLow));
  const Pair term = Product(cube, factor.high);
  // What rounding took from s, times the slope of the series, is this residual times 1 / (1 + s).
  const Value residual = Residual(-s, f, Fma(s, -2, f));
  const Value lost = residual * ShallowPolynomial(s, {1, -1, 1, -1, 1, -1});
  const Pair head = OrderedSum(parts.exponent * kLn2High, s + s);
  const Pair sum = OrderedSum(head.high, term.high);
  const Value early = Fma(parts.exponent, kLn2Low, head.low + lost);
  return {sum.high, sum.low + (Fma(cube.high, factor.low, early) + term.low)};
}

}  // namespace

Value Log(Value x) {
  const LogParts parts = SplitForLog(x);
  return JoinLog(parts.exponent, parts.fraction);
}

// log2(e) is 1 and a rest, so that the largest term, f, is not rounded.
Value Log2(Value x) {
  constexpr double kRestOfLog2e = 0.4426950408889634;
  const LogParts parts = SplitForLog(x);
  const Value f = parts.fraction, s = f / (f + 2);
  const Pair head = OrderedSum(parts.exponent, f);
  return head.high + Fma(f, kRestOfLog2e, Fma(s * -log2e, Shortfall(f, s), WithoutNan(head.low)));
}

Value Log1p(Value x) {
  const Value sum = x + 1;
  return CopySign(LogOfPair({sum, x - (sum - 1)}), x);
}

Value Asinh(Value x) { return OddAndNearIdentity(x, InverseHyperbolic(Abs(x), 1)); }
Value Acosh(Value x) { return Select(x < 1, Like(x, kNotANumber), InverseHyperbolic(x, -1)); }

Value Atanh(Value x) {
  const Value a = AtMost(Abs(x), 2), one = Like(x, 1);
  return OddAndNearIdentity(x, LogOfPair(Quotient(OrderedSum(one, a), OrderedSum(one, -a))) * 0.5);
}

Value Power(Value x, Value y) {
  return FinishPower(x, y, ExpOfPair(Product(PreciseLog(Abs(x)), y)));
}

// |x| = 8^n v. A guess at the root of v is cut to 17 bits, so that its cube is exact, and corrected
// by the series of (1 + e)^(-1/3).
Value Cbrt(Value x) {
  const LogParts parts = SplitForLog(Abs(x));
  const Nearest n = NearestInteger(parts.exponent, 1.0 / 3, 1023);
  const Value rest = Fma(n.number, -3, parts.exponent);  // -1, 0 or 1
  const Value v = (parts.fraction + 1) * Polynomial(rest, {1, 0.75, 0.25});
  const Value rough = Polynomial(rest, {1, 0.23311026, 0.026810788}) *
                      ShallowPolynomial(parts.fraction, {0.99999901, 0.3333203, -0.11096383,
                                                         0.062287788, -0.04478561, 0.026958582});
  const Value guess = Split(rough, 17).high;
  const Value e = Fma(guess * guess, guess, -v) * (Like(x, 1) / v);
  const Value root = Fma(guess * e, Polynomial(e, {-1.0 / 3, 2.0 / 9, -14.0 / 81}), guess);
  return Select(Abs(parts.exponent) < kInfinite, CopySign(root * PowerOfTwo(n.bits), x), x + x);
}

}  // namespace kiln::codegen::f64
