#include <cmath>

#include "codegen/code/primitives.h"
#include "codegen/math/elements.h"
#include "ir/float_format.h"

namespace kiln::codegen {
namespace {

using enum FloatFormat::Specials;
using enum Scalar;

// The fields of an f32.
constexpr int kMantissaBits = 23, kBias = 127;
constexpr int64_t kSign = 0x80000000, kInfinity = 0x7F800000, kQuietNan = 0x7FC00000;

// What follows from a format that has a zero. Patterns are those of magnitudes.
struct Layout : FloatFormat {
  explicit Layout(const FloatFormat& format) : FloatFormat(format) {}

  int magnitude_bits = exponent_bits + mantissa_bits;
  int dropped_bits = kMantissaBits - mantissa_bits;
  int64_t sign_bit = int64_t{1} << magnitude_bits;
  int64_t smallest_normal = int64_t{1} << mantissa_bits;
  int64_t top_exponent = sign_bit - smallest_normal;
  int64_t rebias = int64_t{kBias - bias} << kMantissaBits;
  double denormal_step = std::ldexp(1.0, 1 - bias - mantissa_bits);
};

Value ShiftRightToNearestEven(Value bits, int count) {
  return (bits + ((bits >> count) & 1) + ((1 << (count - 1)) - 1)) >> count;
}

Value Decode(const Layout& format, Value bits) {
  const Value magnitude = bits & (format.sign_bit - 1);
  const Value aligned = magnitude << format.dropped_bits;
  const Value denormal = Bitcast(Cast(magnitude, kF32) * format.denormal_step, kS32);
  Value wide = Select(magnitude < format.smallest_normal, denormal, aligned + format.rebias);
  if (format.specials == kIeee) {
    wide = Select(magnitude >= format.top_exponent, aligned | kInfinity, wide);
  } else if (format.specials == kNanIsAllOnes) {
    wide = Select(Equal(magnitude, format.sign_bit - 1), Like(wide, kQuietNan), wide);
  } else if (format.specials == kNanIsMinusZero) {
    wide = Select(Equal(bits, format.sign_bit), Like(wide, kQuietNan), wide);
  }
  return wide | ((bits << (31 - format.magnitude_bits)) & kSign);
}

// The pattern of `magnitude` if the exponent field had no upper end.
Value RoundMagnitude(const Layout& format, Value magnitude) {
  const Value normal = ShiftRightToNearestEven(magnitude - format.rebias, format.dropped_bits);
  // Adding a float whose last place is the denormals' step rounds to that step.
  const Value anchor =
      magnitude.code().Float(kF32, std::ldexp(format.denormal_step, kMantissaBits));
  const Value denormal = Bitcast(Bitcast(magnitude, kF32) + anchor, kS32) - Bitcast(anchor, kS32);
  return Select(magnitude < format.rebias + (1 << kMantissaBits), denormal, normal);
}

Value Encode(const Layout& format, Value bits) {
  const Value magnitude = bits & (kSign - 1);
  const Value sign = (bits >> (31 - format.magnitude_bits)) & format.sign_bit;
  const Value is_nan = magnitude > kInfinity;
  const Value rounded = RoundMagnitude(format, magnitude);
  const int64_t all_ones = format.sign_bit - 1;
  if (!format.has_sign) {
    const Value is_negative = (bits < 0) & (magnitude > 0);
    return Select(is_negative, Like(bits, all_ones), AtMost(rounded, all_ones));
  }
  if (format.specials == kIeee) {
    const Value nan = (magnitude >> format.dropped_bits) & all_ones;
    return sign | Select(is_nan, nan, AtMost(rounded, format.top_exponent));
  }
  if (format.specials == kNanIsMinusZero) {
    const Value finite = Select(Equal(rounded, 0), rounded, sign | rounded);
    return Select(rounded > all_ones, Like(bits, format.sign_bit), finite);
  }
  const Value saturated = sign | AtMost(rounded, all_ones);
  return format.specials == kNone ? Select(is_nan, sign ^ format.sign_bit, saturated) : saturated;
}

// A bf16 is the high half of an f32.
Value EncodeBf16(Value value) {
  const Value bits = Bitcast(value, kU32);
  return Select(IsNan(value), bits >> 16, ShiftRightToNearestEven(bits, 16));
}

// An f8e8m0fnu is an f32's exponent field, except that 0 means 2^-127, and all ones NaN.
constexpr int64_t kHalfOfSmallestNormal = 1 << (kMantissaBits - 1);

Value DecodeExponent(Value bits) {
  const Value finite = AtLeast(bits << kMantissaBits, kHalfOfSmallestNormal);
  return Select(Equal(bits, 0xFF), Like(bits, kQuietNan), finite);
}

Value EncodeExponent(Value bits) {
  const Value rounded = (bits + kHalfOfSmallestNormal) >> kMantissaBits;
  const Value finite = Select(bits < kHalfOfSmallestNormal * 3 / 2, Like(bits, 0), rounded);
  return Select((bits > 0) & (bits < kInfinity), finite, Like(bits, 0xFF));
}

bool HasInstruction(ElementType type, Value near) {
  return type == ElementType::kF16 && near.code().target().has_f16_conversion;
}

}  // namespace

Value DecodeNarrowFloat(ElementType type, Value bits) {
  if (HasInstruction(type, bits)) return FromHalf(bits);
  const Value wide = Cast(bits, kS32);
  if (type == ElementType::kBF16) return Bitcast(wide << 16, kF32);
  const FloatFormat& format = FormatOf(type);
  return Bitcast(format.has_zero() ? Decode(Layout(format), wide) : DecodeExponent(wide), kF32);
}

Value EncodeNarrowFloat(ElementType type, Value value) {
  if (HasInstruction(type, value)) return ToHalf(value);
  if (type == ElementType::kBF16) return Cast(EncodeBf16(value), kU16);
  const FloatFormat& format = FormatOf(type);
  const Value bits = Bitcast(value, kS32);
  return Cast(format.has_zero() ? Encode(Layout(format), bits) : EncodeExponent(bits),
              UnsignedScalar(ByteWidth(type)));
}

}  // namespace kiln::codegen
