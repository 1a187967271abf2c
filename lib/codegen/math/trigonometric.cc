#include <numbers>
#include <string_view>

#include "codegen/math/functions.h"
#include "codegen/math/libm.h"
#include "codegen/math/polynomial.h"

namespace kiln::codegen {
namespace {

using enum Scalar;
using std::numbers::inv_pi;
using std::numbers::pi;

// Below this, the multiple of pi that is subtracted is exact enough.
constexpr double kLargestReducible = 0x1p24;

// sin(x - turns * pi) to 27 bits, negated if `parity` is odd. The difference is within pi/2.
Value ReducedSine(Value x, Value turns, Value parity) {
  // The first part of pi is short, so that its product is exact without FMA.
  const Value r = Fma(turns, -1.984187159361081e-09, Fma(turns, -0x1.921fb54p1, x));
  const Value sine = r * Polynomial(r * r, {1, -0.166666595498721, 0.00833306623040648,
                                            -0.000198096016650646, 2.60577773036518e-06});
  return Bitcast(AsUnsigned(sine) ^ (parity << 63), kF64);
}

Value WideSin(Value x) {
  const Nearest n = NearestInteger(x, inv_pi);
  return ReducedSine(x, n.number, n.bits);
}

Value WideCos(Value x) {
  const Nearest n = NearestInteger(x + pi / 2, inv_pi);
  return ReducedSine(x, n.number - 0.5, n.bits);
}

// `wide`, except in the rare lanes where x is too large to reduce.
Value IfReducible(std::string_view function, Value x, Value wide) {
  return OrLibm(Abs(x) > kLargestReducible, function, {x}, Cast(wide, kF32));
}

// atan2 of two f64, as an f32. The polynomial covers the first octant.
Value Angle(Value y, Value x) {
  const Value rise = Abs(y), run = Abs(x);
  const Value is_steep = rise > run;
  Value t = Select(is_steep, run, rise) / Select(is_steep, rise, run);
  // Two zeros or two infinities have no quotient.
  t = Select(Equal(rise, run), Select(Equal(rise, 0), rise, Like(t, 1)), t);
  Value angle =
      t * Polynomial(t * t, {1, -0.333332990892364, 0.199985482864276, -0.142642416933188,
                             0.109521858034889, -0.0840345031641032, 0.0579575920411683,
                             -0.0311778432403608, 0.0109146038598002, -0.00179362119449161});
  angle = Select(is_steep, Like(t, pi / 2) - angle, angle);
  angle = Select(AsSigned(x) < 0, Like(t, pi) - angle, angle);
  return Cast(CopySign(angle, y), kF32);
}

// The other side of a right triangle whose hypotenuse is 1.
Value OtherSide(Value side) { return Sqrt(Fma(-side, side, 1)); }

}  // namespace

Value Sin(Value x) { return IfReducible("sin", x, WideSin(Cast(x, kF64))); }
Value Cos(Value x) { return IfReducible("cos", x, WideCos(Cast(x, kF64))); }

Value Tan(Value x) {
  const Value wide = Cast(x, kF64);
  const Value sine = WideSin(wide);
  return IfReducible("tan", x, sine / WideCos(wide));
}

Value Atan2(Value y, Value x) { return Angle(Cast(y, kF64), Cast(x, kF64)); }
Value Atan(Value x) { return Atan2(x, Like(x, 1)); }

Value Asin(Value x) {
  const Value wide = Cast(x, kF64);
  return Angle(wide, OtherSide(wide));
}

Value Acos(Value x) {
  const Value wide = Cast(x, kF64);
  return Angle(OtherSide(wide), wide);
}

}  // namespace kiln::codegen
