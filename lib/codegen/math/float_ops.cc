#include <cmath>
#include <utility>

#include "codegen/code/avx512.h"
#include "codegen/math/elements.h"
#include "codegen/math/f64/functions.h"
#include "codegen/math/functions.h"
#include "codegen/math/operations.h"
#include "codegen/math/polynomial.h"
#include "ir/float_format.h"
#include "ir/status.h"

namespace kiln::codegen {
namespace {

struct Function {
  Opcode opcode;
  Value (*of_f32)(Value);
  Value (*of_f64)(Value);
};

constexpr Function kFunctions[] = {
    {Opcode::kAcos, Acos, f64::Acos},
    {Opcode::kAcosh, Acosh, f64::Acosh},
    {Opcode::kAsin, Asin, f64::Asin},
    {Opcode::kAsinh, Asinh, f64::Asinh},
    {Opcode::kAtan, Atan, f64::Atan},
    {Opcode::kAtanh, Atanh, f64::Atanh},
    {Opcode::kCbrt, Cbrt, f64::Cbrt},
    {Opcode::kCos, Cos, f64::Cos},
    {Opcode::kCosh, Cosh, f64::Cosh},
    {Opcode::kErf, Erf, f64::Erf},
    {Opcode::kExp, Exp, f64::Exp},
    {Opcode::kExp2, Exp2, f64::Exp2},
    {Opcode::kExpm1, Expm1, f64::Expm1},
    {Opcode::kLog, Log, f64::Log},
    {Opcode::kLog1p, Log1p, f64::Log1p},
    {Opcode::kLog2, Log2, f64::Log2},
    {Opcode::kLogistic, Logistic, f64::Logistic},
    {Opcode::kSin, Sin, f64::Sin},
    {Opcode::kSinh, Sinh, f64::Sinh},
    {Opcode::kTan, Tan, f64::Tan},
    {Opcode::kTanh, Tanh, f64::Tanh},
};

Value EmitFunction(Opcode opcode, Value x) {
  for (const Function& function : kFunctions) {
    if (function.opcode != opcode) continue;
    return x.type() == Scalar::kF32 ? function.of_f32(x) : function.of_f64(x);
  }
  KILN_UNREACHABLE();
}

const FloatFormat& RegisterFormat(Value x) {
  return FormatOf(x.type() == Scalar::kF32 ? ElementType::kF32 : ElementType::kF64);
}

// Rounds to nearest even, as if `magnitude` were encoded in `format`.
Value RoundMantissa(Value magnitude, const FloatFormat& format, int mantissa_bits) {
  const FloatFormat& held = RegisterFormat(magnitude);
  const int dropped = held.mantissa_bits - mantissa_bits;
  const int64_t unit = int64_t{1} << dropped;
  const Value bits = AsSigned(magnitude);
  const int rebias = mantissa_bits == 0 ? format.bias - held.bias : 0;
  const Value last_bit = ((bits >> dropped) + rebias) & 1;
  const Value normal = Bitcast((bits + last_bit + (unit / 2 - 1)) & -unit, magnitude.type());
  if (format.bias == held.bias) return normal;
  // The format's denormals are normal here. Adding the anchor rounds them to one fixed step.
  const double smallest_normal = std::ldexp(1.0, 1 - format.bias);
  const double anchor = std::ldexp(smallest_normal, dropped);
  return Select(magnitude < smallest_normal, magnitude + anchor - anchor, normal);
}

// An exponent out of range gives infinity or zero.
Value ReducePrecision(Value x, const FloatFormat& format, const ReducePrecisionAttrs& to) {
  const bool rounds = to.mantissa_bits < format.mantissa_bits;
  Value bits = AsSigned(rounds ? RoundMantissa(Abs(x), format, to.mantissa_bits) : Abs(x));
  if (to.exponent_bits < format.exponent_bits) {
    const FloatFormat& held = RegisterFormat(x);
    const int64_t bias = (int64_t{1} << (to.exponent_bits - 1)) - 1;
    const int64_t too_large = (held.bias + bias + 1) << held.mantissa_bits;
    const int64_t smallest_normal = (held.bias - bias + 1) << held.mantissa_bits;
    bits = Select(bits >= too_large, AsSigned(Like(x, kInfinite)), bits);
    bits = Select(bits < smallest_normal, Like(bits, 0), bits);
  }
  return Select(IsNan(x), x, CopySign(Bitcast(bits, x.type()), x));
}

// Each of Newton's steps doubles the bits of an estimate. They give NaN only where it is exact.
Value Rsqrt(Value x) {
  if (!avx512::IsAvailable(x)) return Like(x, 1) / Sqrt(x);
  const Value estimate = avx512::EstimateRsqrt(x);
  Value y = estimate, error;
  for (int step = x.type() == Scalar::kF32 ? 1 : 2; step > 0; --step) {
    error = Fma(-(x * y), y, 1);
    y = Fma(y * 0.5, error, y);
  }
  return Select(IsNan(error), estimate, y);
}

bool IsKnownNumber(Value a) { return !std::isnan(KnownFloat(a).value_or(kNotANumber)); }
bool IsKnownZero(Value a, bool negative) {
  return KnownFloat(a) == 0 && std::signbit(*KnownFloat(a)) == negative;
}

}  // namespace

// Against a constant, one instruction will do, or two if the constant must win a tie of zeros.
Value Larger(Value a, Value b) {
  if (!IsFloat(a.type())) return Max(a, b);
  if (IsKnownNumber(a)) std::swap(a, b);
  if (!IsKnownNumber(b)) return Maximum(a, b);
  return IsKnownZero(b, /*negative=*/false) ? Select(a <= b, b, a) : AtLeast(a, b);
}

Value Smaller(Value a, Value b) {
  if (!IsFloat(a.type())) return Min(a, b);
  if (IsKnownNumber(a)) std::swap(a, b);
  if (!IsKnownNumber(b)) return Minimum(a, b);
  return IsKnownZero(b, /*negative=*/true) ? Select(a >= b, b, a) : AtMost(a, b);
}

Value TotalOrderKey(Value value) {
  const Value bits = AsSigned(value);
  return bits ^ AsSigned(AsUnsigned(bits >> (8 * ByteWidth(bits.type()) - 1)) >> 1);
}

// A GPU's conversion from f16 gives one NaN for all.
Value TotalOrderKey(ElementType type, Value value) {
  const bool loses_nans = type == ElementType::kF16 && value.code().target().is_gpu;
  return TotalOrderKey(loses_nans ? ToMemory(type, value) : value);
}

Value EmitFloatOp(const HloInstruction& instruction, const Values& operands) {
  const Value x = operands[0];
  const bool is_f32 = x.type() == Scalar::kF32;
  switch (instruction.opcode()) {
    case Opcode::kAbs:
      return Abs(x);
    case Opcode::kSign:
      return Select(Abs(x) > 0, CopySign(Like(x, 1), x), x);
    case Opcode::kIsFinite:
      return Abs(x) < kInfinite;
    case Opcode::kFloor:
      return Floor(x);
    case Opcode::kCeil:
      return Ceil(x);
    case Opcode::kRoundNearestAfz:
      return RoundHalfAway(x);
    case Opcode::kRoundNearestEven:
      return RoundHalfToEven(x);
    case Opcode::kReducePrecision:
      return ReducePrecision(x, FormatOf(instruction.type()),
                             instruction.attrs<ReducePrecisionAttrs>());
    case Opcode::kSqrt:
      return Sqrt(x);
    case Opcode::kRsqrt:
      return Rsqrt(x);
    case Opcode::kDivide:
      return x / operands[1];
    case Opcode::kRemainder:
      return FloatRemainder(x, operands[1]);
    case Opcode::kPower:
      return is_f32 ? Power(x, operands[1]) : f64::Power(x, operands[1]);
    case Opcode::kAtan2:
      return is_f32 ? Atan2(x, operands[1]) : f64::Atan2(x, operands[1]);
    default:
      return EmitFunction(instruction.opcode(), x);
  }
}

}  // namespace kiln::codegen
