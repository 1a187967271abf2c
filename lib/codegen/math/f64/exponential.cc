#include <numbers>

#include "codegen/math/f64/functions.h"
#include "codegen/math/polynomial.h"

namespace kiln::codegen::f64 {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

constexpr int kBias = 1023;
// Beyond these, e^x is zero or infinite.
constexpr double kLeast = -746, kMost = 710;

// x = n ln 2 + r. The high part of r is exact, and the low part may be far above its last place.
struct Reduced {
  Nearest n;
  Pair r;
};

Reduced Reduce(Value x, int bias) {
  const Nearest n = NearestInteger(x, log2e, bias);
  return {n, {Fma(n.number, -kLn2High, x), n.number * -kLn2Low}};
}

// e^r - 1, with the same high part as r.
Pair Growth(Pair r) {
  const Value t = r.Rounded();
  const Value series = ShallowPolynomial(
      t, {0.16666666666666677, 0.04166666666666669, 0.008333333333321818, 0.0013888888888890058,
          0.00019841269885259103, 2.480158728574963e-05, 2.7557245251073187e-06,
          2.7557324145831225e-07, 2.5108649137517375e-08, 2.0895470864403086e-09});
  return {r.high, Fma(Fma(series, t, 0.5), t * t, r.low)};
}

// The same in fewer steps, where it is only added to 1.
Value RoughGrowth(Value r) {
  const Value series = ShallowPolynomial(
      r, {0.5000000000000011, 0.16666666666666458, 0.041666666666528414, 0.008333333333473974,
          0.001388888894384895, 0.00019841269540243393, 2.480149298916858e-05,
          2.7557562485332496e-06, 2.763026623863979e-07, 2.500627624046346e-08});
  return Fma(series, r * r, r);
}

// a + b, where `a` is zero or is larger than the high part of `b`.
Pair Plus(Value a, Pair b) {
  const Pair sum = OrderedSum(a, b.high);
  return {sum.high, sum.low + b.low};
}

// 2^n e^r
Value JoinExp(const Nearest& n, Value r) { return TimesPowerOfTwo(RoughGrowth(r) + 1, n); }

Value SubtractLn2(Value x, Value n) { return Fma(n, -kLn2Low, Fma(n, -kLn2High, x)); }

// (e^x - 1) / 2 = h (e^r - 1) + h - 1/2 with h = 2^(n-1), because 2^n might overflow.
Pair HalfExpm1(Value x) {
  const Reduced reduced = Reduce(x, kBias - 1);
  const Pair growth = Growth(reduced.r);
  const Value h = PowerOfTwo(reduced.n.bits);
  return Plus(h - 0.5, {h * growth.high, h * growth.low});
}

// (e^a + sign e^-a) / 2, by the addition formula for a = n ln 2 + r.
Value Hyperbolic(Value a, double sign) {
  const auto [n, r] = Reduce(AtMost(a, kMost + 0.6), kBias - 2);
  const Value t = r.Rounded(), z = t * t;
  const Value sinh_rest =
      Fma(t * z,
          ShallowPolynomial(z, {0.16666666666666677, 0.008333333333321417, 0.00019841269886669138,
                                2.7557243659858696e-06, 2.5109229535737172e-08}),
          r.low);
  const Value cosh_rest = z * ShallowPolynomial(z, {0.5, 0.041666666666666685,
                                                    0.0013888888888873303, 2.4801587349124563e-05,
                                                    2.755725191696582e-07, 2.0921730953156096e-09});
  // 2^n / 4, which cannot overflow, and 2^-n / 4 while it counts.
  const Value rising = PowerOfTwo(n.bits);
  const Value mirrored = PowerOfTwo(Like(n.bits, 2 * (kBias - 2)) - n.bits);
  const Value falling = Select(a < 40, mirrored * sign, Like(a, 0));
  const Pair base = OrderedSum(rising, falling);
  const Value slope = rising - falling;
  const Value rest = Fma(slope, sinh_rest, Fma(base.high, cosh_rest, base.low));
  const Value half = base.high + Fma(slope, r.high, rest);
  return half + half;
}

}  // namespace

Value Exp(Value x) {
  x = AtMost(AtLeast(x, kLeast), kMost);
  const Nearest n = NearestInteger(x, log2e, 2 * kBias);
  return JoinExp(n, SubtractLn2(x, n.number));
}

Value Exp2(Value x) {
  x = AtMost(AtLeast(x, -1076), 1024);
  const Nearest n = NearestInteger(x, 1, 2 * kBias);
  return JoinExp(n, (x - n.number) * ln2);
}

Value ExpOfPair(Pair x) {
  const auto [n, r] = Reduce(AtMost(AtLeast(x.high, kLeast), kMost), 2 * kBias);
  const Value low = Select(Abs(x.high) < -kLeast, x.low, Like(x.low, 0));
  return TimesPowerOfTwo(Plus(Like(low, 1), Growth({r.high, r.low + low})).Rounded(), n);
}

Value Expm1(Value x) {
  const Value half = HalfExpm1(AtMost(AtLeast(x, -40), kMost)).Rounded();
  return Select(Abs(x) < 0x1p-54, x, half + half);
}

// 1 / (1 + e^-x) = 2^n / (2^n + e^-r)
Value Logistic(Value x) {
  x = AtMost(AtLeast(x, kLeast), 40);
  const Nearest n = NearestInteger(x, log2e, 2 * kBias);
  // 2^n comes as two factors, so that the quotient is never denormal.
  const Value first = PowerOfTwo(n.bits >> 1), second = PowerOfTwo(n.bits - (n.bits >> 1));
  const Pair base = ExactSum(first * second, Like(x, 1));
  const Pair sum = OrderedSum(base.high, RoughGrowth(-SubtractLn2(x, n.number)));
  return Quotient({first, Like(x, 0)}, {sum.high, sum.low + base.low}).Rounded() * second;
}

Value Sinh(Value x) { return OddAndNearIdentity(x, Hyperbolic(Abs(x), -1)); }
Value Cosh(Value x) { return Hyperbolic(Abs(x), 1); }

// h / (h + 1), with h = (e^2x - 1) / 2.
Value Tanh(Value x) {
  const Pair h = Normalised(HalfExpm1(AtMost(Abs(x), 20) * 2));
  const Pair sum = ExactSum(h.high, Like(x, 1));
  return OddAndNearIdentity(x, Quotient(h, {sum.high, sum.low + h.low}).Rounded());
}

// An odd polynomial below 1. Above it, the logarithm of erfc is close to a polynomial.
Value Erf(Value x) {
  const Value a = AtMost(Abs(x), 6), z = a * a;
  const Value excess =
      Fma(ShallowPolynomial(
              z, {-0.3761263890318334, 0.11283791670936469, -0.02686617064184384,
                  0.005223977595497131, -0.000854832541262502, 0.00012055277971713272,
                  -1.4924410694348595e-05, 1.6443398415481337e-06, -1.6177698539591527e-07,
                  1.3587318275326787e-08, -7.549169883083918e-10}),
          z, 0.12837916709551256);
  Value small = Fma(excess, a, a);
  // Without FMA, a tiny product would be flushed before the sum.
  if (!x.code().target().has_fma) small = Select(a < 0x1p-900, (excess + 1) * a, small);
  const Value t = a - 1;
  const Value log =
      Fma(Fma(ShallowPolynomial(
                  t, {-0.8431072563583903, -0.04156109804753608, 0.010033825434306158,
                      -0.00197790294456632, 0.0002373240277967202, 2.627350567854539e-05,
                      -2.7150309977204907e-05, 9.595958095965005e-06, -2.0456769687390346e-06,
                      1.314204521337883e-07, 1.0449764369686453e-07, -5.516409363589293e-08,
                      1.5936593642357764e-08, -3.101631477938011e-09, 4.050457007767614e-10,
                      -3.222612537447039e-11, 1.1819081424896741e-12}),
              t, -2.638967514234794),
          t, -1.8496055099332482);
  return CopySign(Select(a < 1, small, Like(x, 1) - Exp(log)), x);
}

}  // namespace kiln::codegen::f64
