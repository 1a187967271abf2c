#include "formats/special_functions.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "ir/float_format.h"
#include "ir/status.h"

namespace kiln {
namespace {

using namespace formula;
using enum Opcode;
using std::numbers::pi;

constexpr double kInfinity = std::numeric_limits<double>::infinity(),
                 kNan = std::numeric_limits<double>::quiet_NaN();
constexpr long double kLongPi = std::numbers::pi_v<long double>;
// B2, B4...
constexpr double kBernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                 5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
// The asymptotic series start this far to the right.
constexpr int kShift = 12;

Value Exp(Value x) { return Apply(kExp, {x}); }
Value Log(Value x) { return Apply(kLog, {x}); }
Value Where(Value condition, double value, Value otherwise) {
  return Select(condition, Like(otherwise, value), otherwise);
}
Value IsWhole(Value x) { return Equal(x, Apply(kFloor, {x})); }
Value IsPole(Value x) { return (x <= 0) & IsWhole(x); }
// Within a half turn, where the sine and tangent of pi x lose nothing.
Value Angle(Value x) { return (x - Apply(kRoundNearestEven, {x})) * pi; }

// The constant term first.
Value Polynomial(Value x, const std::vector<double>& coefficients) {
  Value sum = Like(x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = sum * x + coefficients[i];
  return sum;
}

// `function` between `low` and `high`, as the polynomial through its values at Chebyshev's points.
Value Interpolated(Value x, long double (*function)(long double), double low, double high,
                   int terms) {
  std::vector<long double> powers(terms), before(terms + 1), chebyshev(terms + 1), values;
  for (int j = 0; j < terms; ++j)
    values.push_back(
        function((low + high + (high - low) * std::cos(kLongPi * (j + 0.5L) / terms)) / 2));
  chebyshev[0] = 1;
  for (int k = 0; k < terms; ++k) {
    long double weight = 0;
    for (int j = 0; j < terms; ++j)
      weight += values[j] * std::cos(kLongPi * k * (j + 0.5L) / terms) * (k == 0 ? 1 : 2) / terms;
    for (int i = 0; i <= k; ++i) powers[i] += weight * chebyshev[i];
    for (int i = 0; i <= k + 1; ++i)
      before[i] = (i > 0 ? (k == 0 ? 1 : 2) * chebyshev[i - 1] : 0) - before[i];
    std::swap(before, chebyshev);
  }
  return Polynomial(x * (2 / (high - low)) - (high + low) / (high - low),
                    {powers.begin(), powers.end()});
}

// erfc(z) / (t exp(-z^2)) is smooth in t = 2 / (2 + z).
Value Erfc(Value x) {
  const bool is_double = x.type() == ElementType::kF64;
  const double largest = is_double ? 28 : 11;
  const Value z = Min(Abs(x), largest), t = 2 / (2 + z);
  const auto scaled = [](long double u) {
    return std::erfc(2 / u - 2) * std::exp((2 / u - 2) * (2 / u - 2)) / u;
  };
  const Value tail =
      Interpolated(t, scaled, 2 / (2 + largest), 1, is_double ? 26 : 11) * t * Exp(-(z * z));
  return Select(x < 0, 2 - tail, tail);
}

// M. Giles, "Approximating the erfinv function". XLA uses it too, so seeded normal numbers agree.
Value ErfInv(Value x) {
  const Value w = -Apply(kLog1p, {-(x * x)}), is_central = w < 5;
  constexpr double kCentral[] = {2.81022636e-08,  3.43273939e-07, -3.5233877e-06,
                                 -4.39150654e-06, 0.00021858087,  -0.00125372503,
                                 -0.00417768164,  0.246640727,    1.50140941};
  constexpr double kTail[] = {-0.000200214257, 0.000100950558, 0.00134934322,
                              -0.00367342844,  0.00573950773,  -0.0076224613,
                              0.00943887047,   1.00167406,     2.83297682};
  const Value u = Select(is_central, w - 2.5, Sqrt(w) - 3);
  const auto coefficient = [&](size_t i) {
    return Where(is_central, kCentral[i], Like(x, kTail[i]));
  };
  Value p = coefficient(0);
  for (size_t i = 1; i < std::size(kTail); ++i) p = p * u + coefficient(i);
  if (x.type() == ElementType::kF64) {
    // Halley's method, from a start that also holds beyond the range of f32.
    const Value a = Abs(x), rest = 1 - a;
    Value y = Select(w < 15, p * a, Sqrt(-Log(rest * Sqrt(-pi * Log(rest)))));
    for (int i = 0; i < 3; ++i) {
      const Value step =
          Select(a < 0.5, Apply(kErf, {y}) - a, rest - Erfc(y)) * Exp(y * y) * (std::sqrt(pi) / 2);
      y = y - step / (1 + y * step);
    }
    p = Where(Equal(a, 0), 1, y / a);
  }
  return Where(Equal(Abs(x), 1), kInfinity, p) * x;
}

// By the trapezoid rule, which is exact for a periodic integrand.
long double ScaledBessel(long double x) {
  constexpr int kSteps = 2048;
  long double sum = 0;
  for (int i = 0; i < kSteps; ++i) {
    const long double cosine = std::cos(kLongPi * (i + 0.5L) / kSteps);
    sum += std::exp(x * (cosine - 1)) * cosine;
  }
  return sum / kSteps;
}

Value BesselI1e(Value x) {
  const Value a = Abs(x);
  const Value near = Interpolated(a, [](long double u) { return ScaledBessel(u) / u; }, 0, 8, 30);
  const Value far = Interpolated(
      8 / a, [](long double u) { return ScaledBessel(8 / u) * std::sqrt(8 / u); }, 0, 1, 20);
  return Select(a <= 8, x * near, Apply(kSign, {x}) * far / Sqrt(a));
}

// The sum of B(2k) / (weight(2k) z^2k).
Value BernoulliSeries(Value z, double (*weight)(int)) {
  std::vector<double> coefficients = {0};
  for (double number : kBernoulli)
    coefficients.push_back(number / weight(2 * std::ssize(coefficients)));
  return Polynomial(1 / (z * z), coefficients);
}

// A small argument steps to between 1 and 2, where the zeros at both ends are factors of the
// formula, so that results near them keep their digits. A large one takes Stirling's series.
Value Lgamma(Value x) {
  const Value y = Abs(x), is_small = y < kShift, fraction = y - Apply(kFloor, {y});
  Value product = Where(y >= 1, 1, y);
  for (int i = 1; i + 1 < kShift; ++i) product = Select(y >= i + 1, product * (y - i), product);
  const Value log = Log(Select(is_small, product, y));
  const auto without_zeros = [](long double u) { return std::lgamma(1 + u) / (u * (u - 1)); };
  const Value near = Interpolated(fraction, without_zeros, 0, 1, 22) * fraction * (fraction - 1) +
                     Select(y < 1, -log, log);
  const Value series = BernoulliSeries(y, [](int n) { return n * (n - 1.0); }) * y;
  const Value right =
      Select(is_small, near, (y - 0.5) * (log - 1) + (std::log(2 * pi) - 1) / 2 + series);
  // The reflection's y sin(pi y) would underflow for a tiny y.
  const Value reflection = Log(pi * Select(y < 1, y, 1 / y) / Abs(Apply(kSin, {Angle(x)})));
  const Value left = Select(y < 1, reflection - 2 * log, reflection) - right;
  return Where(Equal(y, kInfinity) | IsPole(x), kInfinity, Select(x < 0, left, right));
}

Value Digamma(Value x) {
  const Value y = Select(x < 0, 1 - x, x), z = y + kShift;
  Value right = Log(z) - 0.5 / z - BernoulliSeries(z, [](int n) { return n * 1.0; });
  // Less 1 / (y + i) for each i below the shift, four to a division. For a huge y they vanish.
  for (int i = kShift - 4; i >= 0; i -= 4) {
    const Value u = Min(y, 1e20) + i, outer = u * (u + 3), inner = outer + 2;
    right = right - (2 * u + 3) * (outer + inner) / (outer * inner);
  }
  return Where(IsPole(x), kNan, Select(x < 0, right - pi / Apply(kTan, {Angle(x)}), right));
}

// Hurwitz's, by the Euler-Maclaurin formula.
Value Zeta(Value s, Value q) {
  const Value z = q + kShift;
  Value tail = z / (s - 1) + 0.5, factor = s / z / 2;
  for (int n = 2; double number : kBernoulli) {
    tail = tail + factor * number;
    factor = factor * (s + (n - 1)) * (s + n) / (z * z * ((n + 1) * (n + 2)));
    n += 2;
  }
  Value sum = tail * Apply(kPower, {z, -s});
  for (int i = kShift - 1; i >= 0; --i) sum = sum + Apply(kPower, {q + i, -s});
  sum = Select(IsPole(q), Where(IsWhole(s / 2), kInfinity, Like(s, kNan)), sum);
  return Where(Equal(s, 1), kInfinity, Where((s < 1) | ((q <= 0) & ~IsWhole(s)), kNan, sum));
}

Value Polygamma(Value n, Value x) {
  const Value derivative =
      Where(IsWhole(n / 2), -1, Like(n, 1)) * Exp(Lgamma(n + 1)) * Zeta(n + 1, x);
  return Where((n < 0) | ~IsWhole(n), kNan, Select(Equal(n, 0), Digamma(x), derivative));
}

// On the bits alone, because comparisons may take a denormal for zero.
Value NextAfter(Value x, Value y) {
  const ElementType type = SignedType(BitWidth(x.type()));
  const Value a = BitcastConvert(x, type), b = BitcastConvert(y, type);
  const Value one = Like(a, 1), sign = one << (BitWidth(type) - 1), size_a = a & ~sign,
              size_b = b & ~sign;
  const Value shrinks = (size_a > size_b) | ((a ^ b) < 0);
  const Value next = Select(Equal(size_a, 0), (b & sign) | one, Select(shrinks, a - one, a + one));
  const Value result =
      BitcastConvert(Select(Equal(a, b) | Equal(size_a | size_b, 0), b, next), x.type());
  return Where(Differ(x, x) | Differ(y, y), kNan, result);
}

// jaxlib's goes to infinity at the zeros, from their side.
Value SignedDigamma(Value x) { return Select(Equal(x, 0), -1 / x, Digamma(x)); }

struct Special {
  std::string_view target;
  size_t operands;
  // It is computed in at least this many bits.
  int bits;
  Value (*formula)(const Values&);
};

constexpr Special kFunctions[] = {
    {"chlo.bessel-i1e", 1, 64, [](const Values& x) { return BesselI1e(x[0]); }},
    {"chlo.digamma", 1, 64, [](const Values& x) { return Digamma(x[0]); }},
    {"chlo.erf-inv", 1, 32, [](const Values& x) { return ErfInv(x[0]); }},
    {"chlo.erfc", 1, 32, [](const Values& x) { return Erfc(x[0]); }},
    {"chlo.lgamma", 1, 64, [](const Values& x) { return Lgamma(x[0]); }},
    {"chlo.next-after", 2, 0, [](const Values& x) { return NextAfter(x[0], x[1]); }},
    {"chlo.polygamma", 2, 64, [](const Values& x) { return Polygamma(x[0], x[1]); }},
    {"chlo.zeta", 2, 64, [](const Values& x) { return Zeta(x[0], x[1]); }},
    {"cpu_digamma_ffi", 1, 64, [](const Values& x) { return SignedDigamma(x[0]); }},
    {"cpu_lgamma_ffi", 1, 64, [](const Values& x) { return Lgamma(x[0]); }},
};

}  // namespace

bool IsSpecialFunction(std::string_view target) {
  return std::ranges::count(kFunctions, target, &Special::target) > 0;
}

absl::StatusOr<Value> SpecialFunction(std::string_view target, Values operands,
                                      const Shape& result) {
  const Special& function = *std::ranges::find(kFunctions, target, &Special::target);
  const ElementType type = result.type();
  const auto fits = [&](Value x) { return x.shape() == result; };
  if (operands.size() != function.operands || !IsFloat(type) || BitWidth(type) < 8 ||
      !std::ranges::all_of(operands, fits)) {
    return InvalidArgument(target, " takes ", function.operands,
                           " float operands of its result's shape");
  }
  const ElementType wide = BitWidth(type) >= function.bits ? type
                           : function.bits == 64           ? ElementType::kF64
                                                           : ElementType::kF32;
  for (Value& x : operands) x = Convert(x, wide);
  return Convert(function.formula(operands), type);
}

}  // namespace kiln
