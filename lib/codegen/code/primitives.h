// What math functions need beyond code.h: more machine operations, and numbers as operands.
#ifndef KILN_CODEGEN_CODE_PRIMITIVES_H_
#define KILN_CODEGEN_CODE_PRIMITIVES_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

#include "codegen/code/code.h"

namespace kiln::codegen {

// Of floats.
Value Abs(Value a);
Value CopySign(Value magnitude, Value sign);
Value Sqrt(Value a);
// Rounds once. Without the instruction, it calls libm for each lane.
Value FusedMultiplyAdd(Value a, Value b, Value c);
Value Floor(Value a);
Value Ceil(Value a);
Value RoundHalfToEven(Value a);
Value RoundHalfAway(Value a);
// IEEE 754's: a NaN wins, and -0 is below +0.
Value Maximum(Value a, Value b);
Value Minimum(Value a, Value b);

// Of integers.
Value CountLeadingZeros(Value a);
Value CountOnes(Value a);
Value MultiplyHigh(Value a, Value b);

// Between the kU16 bits of an f16 and kF32. Only for targets with `has_f16_conversion`.
Value FromHalf(Value bits);
Value ToHalf(Value a);

// Calls a C function whose parameters and result are scalars of the arguments' type.
Value Call(std::string_view function, const Values& arguments);

// The number in every lane, if it is known while building.
std::optional<double> KnownFloat(Value a);
std::optional<int64_t> KnownInteger(Value a);

// Notes that `decoded` was made from `bits` in some `encoding`, so that encoding it again is free.
void RememberBits(Value decoded, int encoding, Value bits);
// Those bits, or no value.
Value RecallBits(Value decoded, int encoding);

// A Value, or a number that takes the type of the Value that it is combined with.
class Operand {
 public:
  Operand(Value value) : value_(value) {}
  Operand(double number) : real_(number) {}
  template <std::integral T>
  Operand(T number) : real_(static_cast<double>(number)), integer_(static_cast<int64_t>(number)) {}

  Value Beside(Value other) const {
    if (value_) return value_;
    return IsFloat(other.type()) ? other.code().Float(other.type(), real_)
                                 : other.code().Integer(other.type(), integer_);
  }

 private:
  Value value_;
  double real_ = 0;
  int64_t integer_ = 0;
};

// `number` as a scalar of the type of `model`.
inline Value Like(Value model, Operand number) { return number.Beside(model); }

inline Value operator+(Value a, Operand b) { return a + b.Beside(a); }
inline Value operator-(Value a, Operand b) { return a - b.Beside(a); }
inline Value operator*(Value a, Operand b) { return a * b.Beside(a); }
inline Value operator&(Value a, Operand b) { return a & b.Beside(a); }
inline Value operator|(Value a, Operand b) { return a | b.Beside(a); }
inline Value operator^(Value a, Operand b) { return a ^ b.Beside(a); }
inline Value operator<<(Value a, Operand b) { return a << b.Beside(a); }
inline Value operator>>(Value a, Operand b) { return a >> b.Beside(a); }
inline Value operator<(Value a, Operand b) { return Compare(Comparison::kLt, a, b.Beside(a)); }
inline Value operator<=(Value a, Operand b) { return Compare(Comparison::kLe, a, b.Beside(a)); }
inline Value operator>(Value a, Operand b) { return Compare(Comparison::kGt, a, b.Beside(a)); }
inline Value operator>=(Value a, Operand b) { return Compare(Comparison::kGe, a, b.Beside(a)); }
inline Value Equal(Value a, Operand b) { return Compare(Comparison::kEq, a, b.Beside(a)); }
inline Value NotEqual(Value a, Operand b) { return Compare(Comparison::kNe, a, b.Beside(a)); }
inline Value IsNan(Value a) { return NotEqual(a, a); }
inline Value Fma(Value a, Operand b, Operand c) { return MultiplyAdd(a, b.Beside(a), c.Beside(a)); }
// A NaN stays a NaN.
inline Value AtMost(Value a, Operand limit) { return Min(limit.Beside(a), a); }
inline Value AtLeast(Value a, Operand limit) { return Max(limit.Beside(a), a); }

// The integer type of `bytes` bytes.
Scalar SignedScalar(int bytes);
Scalar UnsignedScalar(int bytes);
inline Value AsSigned(Value a) { return Bitcast(a, SignedScalar(ByteWidth(a.type()))); }
inline Value AsUnsigned(Value a) { return Bitcast(a, UnsignedScalar(ByteWidth(a.type()))); }

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_CODE_PRIMITIVES_H_
