// How each float type encodes its values.
#ifndef KILN_IR_FLOAT_FORMAT_H_
#define KILN_IR_FLOAT_FORMAT_H_

#include <cstdint>

#include "kiln/element_type.h"

namespace kiln {

struct FloatFormat {
  enum class Specials : uint8_t {
    kIeee,            // The top exponent holds the infinities and NaNs.
    kNanIsAllOnes,    // No infinity; exponent and mantissa all ones is NaN.
    kNanIsMinusZero,  // No infinity and no -0, whose pattern is the one NaN.
    kNone,            // Every pattern is finite; conversions saturate.
  };
  int exponent_bits, mantissa_bits, bias;
  Specials specials;
  bool has_sign;

  // f8e8m0fnu has none, and no denormals.
  bool has_zero() const { return mantissa_bits > 0; }
};

const FloatFormat& FormatOf(ElementType float_type);
double DecodeFloat(ElementType float_type, uint64_t bits);
// Rounds to nearest, ties to even.
uint64_t EncodeFloat(ElementType float_type, double value);

// f32 for c64 and f64 for c128; any other type is its own.
ElementType RealType(ElementType type);
ElementType ComplexType(ElementType real_type);
ElementType SignedType(int bits);
ElementType UnsignedType(int bits);

}  // namespace kiln

#endif  // KILN_IR_FLOAT_FORMAT_H_
