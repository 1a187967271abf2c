#include <numbers>
#include <string_view>

#include "codegen/math/functions.h"
#include "codegen/math/libm.h"
#include "codegen/math/polynomial.h"
#include "codegen/math/quarter_turns.h"

namespace kiln::codegen {
namespace {

using enum Scalar;
using std::numbers::inv_pi;
using std::numbers::pi;

// Below this, the multiple of pi that is subtracted is exact enough.
constexpr double kLargestReducible = 0x1p24;

// sin(x - turns * pi) to 27 bits, negated if `parity` is odd. The difference is within pi/2. The
// chain of steps is short, since a loop on scalars waits for all of it.
Value ReducedSine(Value x, Value turns, Value parity) {
  // Without FMA, the first part of pi is short, so that its product is exact.
  const bool has_fma = x.code().target().has_fma;
  const Value rough = Fma(turns, has_fma ? -pi : -0x1.921fb54p1, x);
  const Value r = Fma(turns, has_fma ? -1.2246467991473532e-16 : -1.984187159361081e-09, rough);
  const Value z = has_fma ? rough * rough : r * r;
  const Value signed_r = Bitcast(AsUnsigned(r) ^ (parity << 63), kF64);
  return signed_r * ShallowPolynomial(z, {1, -0.166666595498721, 0.00833306623040648,
                                          -0.000198096016650646, 2.60577773036518e-06});
}

Value WideSin(Value x) {
  const Nearest n = NearestInteger(x, inv_pi);
  return ReducedSine(x, n.number, n.bits);
}

Value WideCos(Value x) {
  const Nearest n = NearestInteger(x + pi / 2, inv_pi);
  return ReducedSine(x, n.number - 0.5, n.bits);
}

// sin(x + quarters pi/2)
Value ShiftedSine(const QuarterTurns& x, int quarters) {
  const Value n = x.n + quarters, r = x.rest.high, is_odd = NotEqual(n & 1, 0);
  return ReducedSine(Select(is_odd, -Abs(r), r), Cast(is_odd, kF64) * -0.5, n >> 1);
}

// `wide`, except in the rare lanes where x is too large to reduce.
Value IfReducible(std::string_view function, Value x, Value wide,
                  Value (*of_turns)(const QuarterTurns&)) {
  return OrLibm(Abs(x) > kLargestReducible, function, {x}, Cast(wide, kF32),
                [&](const Values& one) { return of_turns(QuarterTurnsOf(one[0])); });
}

// The root of an f32, to 27 bits, in half the time of an f64's. Newton's step needs only a rough
// reciprocal, which negating the exponent field gives.
Value WideRoot(Value x) {
  const Value root = Cast(Sqrt(x), kF64);
  const Value mirror = AsSigned(Like(root, 1)) + AsSigned(Like(root, 0.475));
  const Value half_reciprocal = Bitcast(mirror - AsSigned(root), kF64);
  return Fma(Fma(-root, root, Cast(x, kF64)), half_reciprocal, root);
}

// asin(|x|) up to 1/2. Above that it is acos(|x|) = 2 asin(sqrt((1 - |x|) / 2)).
Value Arc(Value x) {
  const Value a = Abs(x), is_cosine = a > 0.5;
  const Value narrow = Select(is_cosine, Fma(a, -2, 2), a), wide = Cast(narrow, kF64);
  const Value z = wide * Select(is_cosine, Like(wide, 0.25), wide);
  return Select(is_cosine, WideRoot(narrow), wide) *
         Polynomial(z, {1, 0.166666598719, 0.0750051091633, 0.0445157206002, 0.0318176085284,
                        0.014402617771, 0.0375651846558});
}

}  // namespace

Value Sin(Value x) {
  return IfReducible("sin", x, WideSin(Cast(x, kF64)),
                     [](const QuarterTurns& q) { return ShiftedSine(q, 0); });
}

Value Cos(Value x) {
  return IfReducible("cos", x, WideCos(Cast(x, kF64)),
                     [](const QuarterTurns& q) { return ShiftedSine(q, 1); });
}

Value Tan(Value x) {
  const Value wide = Cast(x, kF64);
  const Value sine = WideSin(wide);
  return IfReducible("tan", x, sine / WideCos(wide),
                     [](const QuarterTurns& q) { return ShiftedSine(q, 0) / ShiftedSine(q, 1); });
}

// The polynomial covers the first octant.
Value Atan2(Value y, Value x) {
  const Value rise = Abs(y), run = Abs(x), is_steep = rise > run;
  Value less = Select(is_steep, run, rise), more = Select(is_steep, rise, run);
  // Two zeros or two infinities have no quotient.
  less = Select(Equal(rise, run), Cast(rise > 0, kF32), less);
  more = Select(Equal(rise, run), Like(x, 1), more);
  const Value t = Cast(less, kF64) / Cast(more, kF64);
  Value angle =
      t * Polynomial(t * t, {1, -0.333332990892364, 0.199985482864276, -0.142642416933188,
                             0.109521858034889, -0.0840345031641032, 0.0579575920411683,
                             -0.0311778432403608, 0.0109146038598002, -0.00179362119449161});
  angle = Select(is_steep, Like(t, pi / 2) - angle, angle);
  angle = Select(AsSigned(x) < 0, Like(t, pi) - angle, angle);
  return CopySign(Cast(angle, kF32), y);
}

Value Atan(Value x) { return Atan2(x, Like(x, 1)); }

Value Asin(Value x) {
  const Value arc = Arc(x);
  return CopySign(Cast(Select(Abs(x) > 0.5, Like(arc, pi / 2) - arc, arc), kF32), x);
}

Value Acos(Value x) {
  const Value arc = Arc(x), acute = Select(Abs(x) > 0.5, arc, Like(arc, pi / 2) - arc);
  return Cast(Select(x < 0, Like(arc, pi) - acute, acute), kF32);
}

}  // namespace kiln::codegen
