#include "codegen/math/arguments.h"

#include <cmath>
#include <numbers>

#include "codegen/math/polynomial.h"

namespace kiln::codegen {
namespace {

// The exponent that the signed `field` holds, where a float has it. Only AVX-512 converts vectors
// of 64-bit integers, so those go into the mantissa of a constant.
Value ExponentIn(Value field) {
  if (field.type() == Scalar::kS32) return Cast(field >> 23, Scalar::kF32);
  const Value anchor = field.code().Float(Scalar::kF64, 0x1p52 + 2048);
  return Bitcast((AsUnsigned(field) >> 52) ^ AsUnsigned(anchor), Scalar::kF64) - anchor;
}

Value IsInteger(Value magnitude) {
  const double whole = std::ldexp(1.0, MantissaBits(magnitude));
  return (magnitude >= whole) | Equal(magnitude + whole - whole, magnitude);
}

}  // namespace

LogParts SplitForLog(Value x) {
  const bool is_f32 = x.type() == Scalar::kF32;
  const int shift = MantissaBits(x);
  const double smallest_normal = is_f32 ? 0x1p-126 : 0x1p-1022;
  const Value is_unusual = ~((x >= smallest_normal) & (x < kInfinite));
  const auto unusual = [&] {
    const Value is_tiny = x < smallest_normal;
    Value offset = Select(is_tiny, Like(x, -shift), Select(x < kInfinite, Like(x, 0), x));
    offset = Select(Equal(x, 0), Like(x, -kInfinite), offset);
    offset = Select(x < 0, Like(x, kNotANumber), offset);
    return Values{Select(is_tiny, x * std::ldexp(1.0, shift), x), offset};
  };
  const Values scaled =
      x.code().IfElse(Any(is_unusual), unusual, [&] { return Values{x, Like(x, 0)}; });
  const Value bits = AsSigned(scaled[0]);
  const Value field = (bits - AsSigned(Like(x, std::numbers::sqrt2 / 2))) & -(int64_t{1} << shift);
  return {ExponentIn(field) + scaled[1], Bitcast(bits - field, x.type()) - 1,
          Bitcast(AsSigned(Like(x, 1)) - field, x.type())};
}

Value FinishPower(Value x, Value y, Value magnitude) {
  magnitude = Select(Equal(y, 0) | Equal(Abs(x), 1), Like(x, 1), magnitude);
  const auto with_negative_base = [&] {
    const Value is_integer = IsInteger(Abs(y)), is_odd = is_integer & ~IsInteger(Abs(y) * 0.5);
    const Value is_undefined = ~is_integer & (x < 0) & (x > -kInfinite);
    return Values{Select(is_odd, CopySign(magnitude, x),
                         Select(is_undefined, Like(x, kNotANumber), magnitude))};
  };
  return x.code().IfElse(Any(AsSigned(x) < 0), with_negative_base,
                         [&] { return Values{magnitude}; })[0];
}

}  // namespace kiln::codegen
