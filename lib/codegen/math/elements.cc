#include "codegen/math/elements.h"

#include <cmath>
#include <cstring>

#include "codegen/code/primitives.h"
#include "ir/float_format.h"

namespace kiln::codegen {
namespace {

using enum Scalar;

bool IsSubByteInteger(ElementType type) { return IsInteger(type) && BitWidth(type) < 8; }

// Keeps the low bits of a byte, and extends them as `type` does.
Value WrapSubByte(ElementType type, Value byte) {
  const int spare_bits = 8 - BitWidth(type);
  return (Bitcast(byte, RegisterScalar(type)) << spare_bits) >> spare_bits;
}

// Truncates and saturates. A NaN gives 0.
Value FloatToInteger(Value value, ElementType to) {
  const Scalar result = RegisterScalar(to);
  const int magnitude_bits = BitWidth(to) - (IsSigned(to) ? 1 : 0);
  const double limit = std::ldexp(1.0, magnitude_bits);
  const Value zero = Like(value, 0);
  const Value above_lowest =
      IsSigned(to) ? Max(Select(IsNan(value), zero, value), Like(value, -limit)) : Max(value, zero);
  const bool highest_is_exact = magnitude_bits <= (value.type() == kF32 ? 24 : 53);
  if (highest_is_exact) {
    const Value clamped = Min(above_lowest, Like(value, limit - 1));
    return Cast(Cast(clamped, magnitude_bits < 32 ? kS32 : result), result);
  }
  const auto highest = static_cast<int64_t>(~uint64_t{0} >> (64 - magnitude_bits));
  return Select(value >= limit, value.code().Integer(result, highest), Cast(above_lowest, result));
}

// An inexact result gets an odd last bit, so that a second, coarser rounding gives what a single
// one would have.
Value RoundToOddF32(Value wide) {
  const Value nearest = Cast(wide, kF32);
  const Value back = Cast(nearest, kF64);
  const Value toward_zero = Bitcast(nearest, kU32) - Cast(Abs(back) > Abs(wide), kU32);
  return Bitcast(toward_zero | Cast(NotEqual(back, wide), kU32), kF32);
}

// The same for integers, which keep at least 42 bits.
Value RoundToOddF64(Value integer) {
  if (ByteWidth(integer.type()) < 8) return Cast(integer, kF64);
  constexpr int64_t kLowBits = 0x7FF;
  const Value coarse = (integer | ((integer & kLowBits) + kLowBits)) & ~kLowBits;
  const Value is_large = Abs(Cast(integer, kF64)) >= 0x1p53;
  return Cast(Select(is_large, coarse, integer), kF64);
}

Value Quieted(Value value) {
  const Value bits = Bitcast(value, kU32);
  return Bitcast(bits | Select(IsNan(value), Like(bits, 1 << 22), Like(bits, 0)), kF32);
}

// An f32 that rounds to the narrow float `to` as `value` itself would.
Value ToF32ForRounding(Value value, ElementType to) {
  if (value.type() == kF32) return Quieted(value);
  if (value.type() == kF64) return RoundToOddF32(value);
  // The integers that f32 cannot hold overflow a format with fewer exponent bits.
  if (ByteWidth(value.type()) <= 2 || FormatOf(to).exponent_bits < 8) return Cast(value, kF32);
  return RoundToOddF32(RoundToOddF64(value));
}

}  // namespace

Scalar MemoryScalar(ElementType type) {
  if (type == ElementType::kF32) return kF32;
  if (type == ElementType::kF64) return kF64;
  const int bytes = ByteWidth(type);
  return IsSigned(type) && !IsSubByteInteger(type) ? SignedScalar(bytes) : UnsignedScalar(bytes);
}

Scalar RegisterScalar(ElementType type) {
  if (type == ElementType::kPred) return kBool;
  if (IsNarrowFloat(type)) return kF32;
  return IsSigned(type) ? SignedScalar(ByteWidth(type)) : MemoryScalar(type);
}

Value FromMemory(ElementType type, Value bits) {
  if (type == ElementType::kPred) return Cast(bits, kBool);
  if (IsSubByteInteger(type)) return WrapSubByte(type, bits);
  if (!IsNarrowFloat(type)) return bits;
  const Value value = DecodeNarrowFloat(type, bits);
  RememberBits(value, static_cast<int>(type), bits);
  return value;
}

Value ToMemory(ElementType type, Value value) {
  if (type == ElementType::kPred) return Cast(value, kU8);
  if (IsSubByteInteger(type)) return Bitcast(value, kU8) & ((1 << BitWidth(type)) - 1);
  if (!IsNarrowFloat(type)) return value;
  const Value bits = RecallBits(value, static_cast<int>(type));
  return bits ? bits : EncodeNarrowFloat(type, value);
}

Value Narrow(ElementType type, Value value) {
  if (IsSubByteInteger(type)) return WrapSubByte(type, value);
  return IsNarrowFloat(type) ? FromMemory(type, ToMemory(type, value)) : value;
}

Value Convert(Value value, ElementType from, ElementType to) {
  if (from == to) return value;
  if (IsFloat(from) && IsInteger(to)) return FloatToInteger(value, to);
  return Narrow(to,
                IsNarrowFloat(to) ? ToF32ForRounding(value, to) : Cast(value, RegisterScalar(to)));
}

Value ElementOf(Code& code, const Literal& literal, int64_t i) {
  const ElementType type = literal.shape().type();
  const int bytes = ByteWidth(type);
  int64_t bits = 0;
  std::memcpy(&bits, literal.bytes().data() + i * bytes, bytes);
  return FromMemory(type, Bitcast(code.Integer(UnsignedScalar(bytes), bits), MemoryScalar(type)));
}

}  // namespace kiln::codegen
