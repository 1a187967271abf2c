#include <numbers>
#include <string_view>

#include "codegen/math/f64/functions.h"
#include "codegen/math/libm.h"
#include "codegen/math/polynomial.h"
#include "codegen/math/quarter_turns.h"

namespace kiln::codegen::f64 {
namespace {

using std::numbers::inv_pi;
using std::numbers::pi;

// Up to this, the count of quarter turns has 23 bits, so its products with short parts are exact.
constexpr double kLargestReducible = 0x1p23;

// x = n pi/2 + r, with sin r = r - sine_shortfall and cos r = 1 + cosine_rest. Every function
// computes all of this, so that those of one argument share it.
struct Quadrant {
  Value n, r, sine_shortfall, cosine_rest;
};

// `excess` is how far r is above the true difference. Subtracting it keeps the sign of a zero.
Quadrant Evaluated(Value n, Value r, Value excess) {
  const Value z = r * r;
  const Value odd = ShallowPolynomial(
      z, {0.16666666666666632, -0.008333333333322486, 0.00019841269829853176,
          -2.7557313704920086e-06, 2.505075985499317e-08, -1.5896883863046867e-10});
  const Value even = ShallowPolynomial(
      z, {0.0416666666666666, -0.001388888888887447, 2.4801587289666878e-05,
          -2.7557314399246357e-07, 2.0875728989852758e-09, -1.1359917005691326e-11});
  return {n, r, Fma(r * z, odd, excess), Fma(r * -0.5, r, Fma(z * z, even, r * excess))};
}

// pi/2 has 136 bits here, because an f64 can be within 2^-61 of one of its multiples.
Quadrant QuadrantOf(Value x) {
  constexpr double kShort = 0x1.921fb54p0, kSecond = 0x1.1a62633p-54,
                   kThird = 1.6446256936324258e-26;
  const Nearest nearest = NearestInteger(x, 2 * inv_pi);
  const Value n = nearest.number;
  const Value exact =
      x.code().target().has_fma ? Fma(n, -pi / 2, x) : x - n * kShort - n * (pi / 2 - kShort);
  const Value r = Fma(n, -kSecond, exact);
  const Value excess = Fma(n, kThird, Fma(n, kSecond, r - exact));
  return Evaluated(nearest.bits, r, excess);
}

Value IsOdd(Value n) { return NotEqual(n & 1, 0); }

// `a`, negated if the lowest bit of `n` is set.
Value Alternated(Value a, Value n) { return Bitcast(AsUnsigned(a) ^ (n << 63), Scalar::kF64); }

// sin(x + quarters pi/2)
template <int kQuarters>
Value ShiftedSine(Value /*x*/, const Quadrant& q) {
  const Value n = q.n + kQuarters;
  return Alternated(Select(IsOdd(n), q.cosine_rest + 1, q.r - q.sine_shortfall), n >> 1);
}

Value Tangent(Value x, const Quadrant& q) {
  const Pair sine = OrderedSum(q.r, -q.sine_shortfall),
             cosine = OrderedSum(Like(x, 1), q.cosine_rest);
  const Pair ratio = Quotient(Select(IsOdd(q.n), cosine, sine), Select(IsOdd(q.n), sine, cosine));
  return Select(Abs(x) < kNegligibleCube, x, Alternated(ratio.Rounded(), q.n));
}

Value OfQuadrant(std::string_view name, Value x, Value (*function)(Value, const Quadrant&)) {
  const Value usual = function(x, QuadrantOf(x));
  return OrLibm(Abs(x) > kLargestReducible, name, {x}, usual, [&](const Values& one) {
    const auto [n, rest] = QuarterTurnsOf(one[0]);
    return function(one[0], Evaluated(n, rest.high, -rest.low));
  });
}

// eighths pi/4 + t (1 + rest). The f64 nearest to pi/4 ends in three zeros, so the product is
// exact.
Value AddToEighths(Value eighths, Value t, Value rest) {
  constexpr double kEighthLow = 3.061616997868383e-17;
  const Pair head = OrderedSum(eighths * (pi / 4), t);
  return head.high + Fma(t, rest, Fma(eighths, kEighthLow, head.low));
}

// Up to 1/2, asin(a) = t (1 + rest). Above it, that is acos(a) = 2 asin(sqrt((1 - a) / 2)).
struct Arc {
  Value is_cosine, t, rest;
};

Arc ArcOf(Value a) {
  const Value is_cosine = a > 0.5, z = Select(is_cosine, Fma(a, -0.5, 0.5), a * a);
  const Value series = ShallowPolynomial(
      z, {0.16666666666666763, 0.07499999999970165, 0.0446428571751977, 0.030381942680417908,
          0.022372215740527758, 0.017351598785821473, 0.013980975832300018, 0.011397666776070285,
          0.010787101972678268, 0.003681002596649246, 0.021768202035093658, -0.021083630315492166,
          0.03268067990729816});
  return {is_cosine, Select(is_cosine, Sqrt(Fma(a, -2, 2)), a), z * series};
}

}  // namespace

Value Sin(Value x) { return OfQuadrant("sin", x, ShiftedSine<0>); }
Value Cos(Value x) { return OfQuadrant("cos", x, ShiftedSine<1>); }
Value Tan(Value x) { return OfQuadrant("tan", x, Tangent); }

// The angle is measured from the nearest axis, or from the diagonal if its tangent is 1/2 or more.
Value Atan2(Value y, Value x) {
  const Value rise = Abs(y), run = Abs(x), is_steep = rise > run, is_left = AsSigned(x) < 0;
  const Value less = Select(is_steep, run, rise), more = Select(is_steep, rise, run);
  const Value is_diagonal = (less >= more * 0.5) & (less > 0);
  // The sum must not overflow, nor the difference be flushed.
  const Value scale = Select(more > 1, Like(x, 0x1p-60), Like(x, 0x1p60));
  const Value a = less * scale, b = more * scale;
  const Value ratio = Select(is_diagonal, a - b, less) / Select(is_diagonal, a + b, more);
  // Two zeros or two infinities have no quotient.
  const Value t = Select(Equal(rise, run), Like(x, 0), ratio), z = t * t;
  const Value series =
      Fma(ShallowPolynomial(z, {0.1999999999990567, -0.14285714276591763, 0.11111110667895648,
                                -0.09090896437329966, 0.07692076737348166, -0.06663837765172846,
                                0.05858472455946917, -0.05122737037025799, 0.0418845556462932,
                                -0.027464829057954207, 0.01013684971448634}),
          z, -0.33333333333332993);
  Value eighths = Select(is_diagonal, Like(x, 1), Select(is_steep, Like(x, 2), Like(x, 0)));
  eighths = Select(is_left, Like(x, 4) - eighths, eighths);
  return CopySign(AddToEighths(eighths, Select(is_steep ^ is_left, -t, t), z * series), y);
}

Value Atan(Value x) { return Atan2(x, Like(x, 1)); }

Value Asin(Value x) {
  const auto [is_cosine, t, rest] = ArcOf(Abs(x));
  const Value eighths = Select(is_cosine, Like(x, 2), Like(x, 0));
  return CopySign(AddToEighths(eighths, Select(is_cosine, -t, t), rest), x);
}

Value Acos(Value x) {
  const auto [is_cosine, t, rest] = ArcOf(Abs(x));
  const Value eighths = Select(is_cosine, Select(x < 0, Like(x, 4), Like(x, 0)), Like(x, 2));
  return AddToEighths(eighths, Select(is_cosine, CopySign(t, x), -x), rest);
}

}  // namespace kiln::codegen::f64
