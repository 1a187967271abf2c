#include "ir/float_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "ir/status.h"

namespace kiln {
namespace {

using enum ElementType;
using enum FloatFormat::Specials;

constexpr std::pair<ElementType, FloatFormat> kFormats[] = {
    {kF32, {8, 23, 127, kIeee, true}},
    {kF64, {11, 52, 1023, kIeee, true}},
    {kBF16, {8, 7, 127, kIeee, true}},
    {kF16, {5, 10, 15, kIeee, true}},
    {kF8E5M2, {5, 2, 15, kIeee, true}},
    {kF8E4M3, {4, 3, 7, kIeee, true}},
    {kF8E3M4, {3, 4, 3, kIeee, true}},
    {kF8E4M3FN, {4, 3, 7, kNanIsAllOnes, true}},
    {kF8E5M3FNU, {5, 3, 15, kNanIsAllOnes, false}},
    {kF8E8M0FNU, {8, 0, 127, kNanIsAllOnes, false}},
    {kF8E5M2FNUZ, {5, 2, 16, kNanIsMinusZero, true}},
    {kF8E4M3FNUZ, {4, 3, 8, kNanIsMinusZero, true}},
    {kF8E4M3B11FNUZ, {4, 3, 11, kNanIsMinusZero, true}},
    {kF6E3M2FN, {3, 2, 3, kNone, true}},
    {kF6E2M3FN, {2, 3, 1, kNone, true}},
    {kF4E2M1FN, {2, 1, 1, kNone, true}},
};

// The bit above the magnitude, whether or not the format has a sign.
uint64_t SignBit(const FloatFormat& format) {
  return uint64_t{1} << (format.exponent_bits + format.mantissa_bits);
}

uint64_t LargestFinite(const FloatFormat& format) {
  const uint64_t all_ones = SignBit(format) - 1;
  if (format.specials == kIeee) return all_ones - (uint64_t{1} << format.mantissa_bits);
  return format.specials == kNanIsAllOnes ? all_ones - 1 : all_ones;
}

uint64_t EncodeNan(const FloatFormat& format, uint64_t sign) {
  if (format.specials == kNanIsMinusZero) return SignBit(format);
  // With no NaN to give, this is the zero that ml_dtypes gives.
  if (format.specials == kNone) return sign ^ SignBit(format);
  const uint64_t quiet = format.specials == kIeee ? uint64_t{1} << (format.mantissa_bits - 1) : 0;
  return sign | (LargestFinite(format) + 1) | quiet;
}

// The pattern of a finite magnitude if the exponent field had no upper end.
uint64_t RoundMagnitude(const FloatFormat& format, double magnitude) {
  const int lowest_field = format.has_zero() ? 1 : 0;
  const int exponent =
      std::max(magnitude == 0 ? std::numeric_limits<int>::min() : std::ilogb(magnitude),
               lowest_field - format.bias);
  const auto significand =
      static_cast<int64_t>(std::nearbyint(std::ldexp(magnitude, format.mantissa_bits - exponent)));
  // The significand's leading one adds one to the exponent field.
  const int64_t unit = int64_t{1} << format.mantissa_bits;
  return std::max<int64_t>((exponent + format.bias - 1) * unit + significand, 0);
}

}  // namespace

const FloatFormat& FormatOf(ElementType float_type) {
  for (const auto& [type, format] : kFormats) {
    if (type == float_type) return format;
  }
  KILN_UNREACHABLE();
}

double DecodeFloat(ElementType float_type, uint64_t bits) {
  if (float_type == kF64) return std::bit_cast<double>(bits);
  if (float_type == kF32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const FloatFormat& format = FormatOf(float_type);
  const uint64_t magnitude = bits & (SignBit(format) - 1);
  const double sign = format.has_sign && (bits & SignBit(format)) != 0 ? -1 : 1;
  const bool is_infinity = format.specials == kIeee && magnitude == LargestFinite(format) + 1;
  if (is_infinity) return sign * std::numeric_limits<double>::infinity();
  if (magnitude > LargestFinite(format) ||
      (format.specials == kNanIsMinusZero && magnitude == 0 && sign < 0)) {
    return std::copysign(std::numeric_limits<double>::quiet_NaN(), sign);
  }
  const uint64_t unit = uint64_t{1} << format.mantissa_bits;
  const int field = static_cast<int>(magnitude / unit);
  const bool is_denormal = field == 0 && format.has_zero();
  const auto significand = static_cast<double>(magnitude % unit + (is_denormal ? 0 : unit));
  const int exponent = (is_denormal ? 1 : field) - format.bias;
  return sign * std::ldexp(significand, exponent - format.mantissa_bits);
}

uint64_t EncodeFloat(ElementType float_type, double value) {
  if (float_type == kF64) return std::bit_cast<uint64_t>(value);
  if (float_type == kF32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  const FloatFormat& format = FormatOf(float_type);
  const uint64_t sign = format.has_sign && std::signbit(value) ? SignBit(format) : 0;
  if (std::isnan(value) || (value < 0 && !format.has_sign) || (value == 0 && !format.has_zero()))
    return EncodeNan(format, sign);
  const uint64_t largest = LargestFinite(format);
  const uint64_t magnitude =
      std::isinf(value) ? largest + 1 : RoundMagnitude(format, std::abs(value));
  if (magnitude > largest) {
    if (format.specials == kIeee) return sign | (largest + 1);
    return format.specials == kNone ? sign | largest : EncodeNan(format, sign);
  }
  return magnitude == 0 && format.specials == kNanIsMinusZero ? 0 : sign | magnitude;
}

ElementType RealType(ElementType type) {
  if (!IsComplex(type)) return type;
  return type == kC64 ? kF32 : kF64;
}

ElementType ComplexType(ElementType real_type) {
  KILN_CHECK(real_type == kF32 || real_type == kF64);
  return real_type == kF32 ? kC64 : kC128;
}

ElementType SignedType(int bits) {
  for (ElementType type : {kS2, kS4, kS8, kS16, kS32, kS64}) {
    if (BitWidth(type) == bits) return type;
  }
  KILN_UNREACHABLE();
}

ElementType UnsignedType(int bits) {
  for (ElementType type : {kU2, kU4, kU8, kU16, kU32, kU64}) {
    if (BitWidth(type) == bits) return type;
  }
  KILN_UNREACHABLE();
}

}  // namespace kiln
