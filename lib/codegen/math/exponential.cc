#include <numbers>

#include "codegen/math/arguments.h"
#include "codegen/math/functions.h"
#include "codegen/math/polynomial.h"

namespace kiln::codegen {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

constexpr int kBias = 127;

// x - n ln 2. The first part of ln 2 is short, so that its product is exact without FMA.
Value SubtractLn2(Value x, Value n) {
  constexpr double kShortLn2 = 0x1.62e4p-1;
  return Fma(n, kShortLn2 - ln2, Fma(n, -kShortLn2, x));
}

// (log(1 + f) - f) / f^2
Value LogTail(Value f) {
  return Polynomial(f, {-0.499999851, 0.333338737, -0.250021368, 0.199654043, -0.16565454,
                        0.148806676, -0.143212304, 0.0884464681});
}

Value JoinLog(Value exponent, Value f) { return Fma(exponent, ln2, Fma(LogTail(f), f * f, f)); }

// 2^n e^r. One more term makes up for any extra rounding.
Value JoinExp(const Nearest& n, Value r, bool rounds_more) {
  const Value e_to_r =
      rounds_more
          ? Polynomial(r,
                       {1, 1, 0.499999911, 0.166665211, 0.0416688956, 0.00836868025, 0.00137890212})
          : Polynomial(r, {1, 0.999999464, 0.499991447, 0.166681737, 0.0418985151, 0.0082626231});
  return TimesPowerOfTwo(e_to_r, n);
}

}  // namespace

Value Exp(Value x) {
  x = AtMost(AtLeast(x, -104), 89);
  const Nearest n = NearestInteger(x, log2e, 2 * kBias);
  return JoinExp(n, SubtractLn2(x, n.number), /*rounds_more=*/!x.code().target().has_fma);
}

Value Exp2(Value x) {
  x = AtMost(AtLeast(x, -151), 128);
  const Nearest n = NearestInteger(x, 1, 2 * kBias);
  return JoinExp(n, (x - n.number) * ln2, /*rounds_more=*/true);
}

// e^x - 1 = 2 (h (e^r - 1) + h - 1/2) with h = 2^(n-1), because 2^n might overflow.
Value Expm1(Value x) {
  const Value clamped = AtMost(AtLeast(x, -18), 89);
  // Leaning towards a smaller n lessens the cancellation at n = 1.
  const Nearest n = NearestInteger(clamped - 0.063, log2e, kBias - 1);
  const Value r = SubtractLn2(clamped, n.number);
  const Value tail =
      Polynomial(r, {0.500000119, 0.166665912, 0.0416594222, 0.00835756678, 0.00146402244});
  const Value h = PowerOfTwo(n.bits);
  const Value half = Fma(Fma(tail, r * r, r), h, h - 0.5);
  return Select(Abs(x) < 0x1p-25, x, half + half);
}

// 1 / (1 + e^-x) = 2^n / (2^n + e^-r), both sides scaled up so that 2^n is never denormal.
Value Logistic(Value x) {
  constexpr int kScaleExponent = 30;
  constexpr double kScale = 1 << kScaleExponent;
  x = AtMost(AtLeast(x, -105), 20);
  const Nearest n = NearestInteger(x, log2e, kBias + kScaleExponent);
  const Value r = SubtractLn2(x, n.number);
  const Value slope = Polynomial(
      r, {-1, 0.49999994, -0.166665211, 0.0416682623, -0.00836867187, 0.00138210319}, kScale);
  const Value power = PowerOfTwo(n.bits);
  return power / Fma(slope, r, power + kScale);
}

// The addition formula, for x = n ln(2)/2 + r, whose first part has the tanh (2^n - 1) / (2^n + 1).
Value Tanh(Value x) {
  x = AtMost(AtLeast(x, -10), 10);
  const Nearest n = NearestInteger(x, 2 * log2e, kBias);
  const Value r = Fma(n.number, -ln2 / 2, x);
  const Value t = r * Polynomial(r * r, {1, -0.33331272, 0.131106108});
  const Value power = PowerOfTwo(n.bits);
  const Value sum = power + 1;
  const Value difference = -(Like(x, 1) - power);  // Not power - 1, so that -0 gives -0.
  return Fma(sum, t, difference) / Fma(difference, t, sum);
}

// An odd polynomial below 1. Above it, the fourth root of erfc is close to a polynomial.
Value Erf(Value x) {
  const Value a = AtMost(Abs(x), 4);
  const Value excess = Polynomial(a * a, {0.128379136, -0.376123697, 0.112804815, -0.0267187096,
                                          0.00492506381, -0.000565850234});
  Value small = Fma(excess, a, a);
  // Without FMA, a tiny product would be flushed before the sum.
  if (!x.code().target().has_fma) small = Select(a < 0x1p-100, (excess + 1) * a, small);
  const Value root =
      Polynomial(a - 1, {0.629769564, -0.415490389, 0.00439504068, 0.0504445881, -0.0028569235,
                         -0.00655436656, 0.00200246763, -0.000188017846});
  const Value square = root * root;
  return CopySign(Select(a < 1, small, Fma(-square, square, 1)), x);
}

Value Log(Value x) {
  const LogParts parts = SplitForLog(x);
  return JoinLog(parts.exponent, parts.fraction);
}

// log2(e) is 1 and a rest, so that the largest term, f, is not rounded.
Value Log2(Value x) {
  const LogParts parts = SplitForLog(x);
  const Value f = parts.fraction;
  return parts.exponent + Fma(Fma(LogTail(f) * f, log2e, log2e - 1), f, f);
}

// The logarithm of 1 + x, with what that sum lost put back into the fraction.
Value Log1p(Value x) {
  const Value sum = x + 1;
  const LogParts parts = SplitForLog(sum);
  const Value lost = Select(sum < 0x1p24, (x - (sum - 1)) * parts.scale, Like(x, 0));
  return CopySign(JoinLog(parts.exponent, parts.fraction + lost), x);
}

}  // namespace kiln::codegen
