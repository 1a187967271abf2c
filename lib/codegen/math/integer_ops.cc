#include <algorithm>
#include <bit>
#include <optional>

#include "codegen/code/primitives.h"
#include "codegen/math/operations.h"
#include "ir/status.h"

namespace kiln::codegen {
namespace {

// The bits of a register above those of a sub-byte type.
int SpareBits(ElementType type) { return std::max(8 - BitWidth(type), 0); }

// The element's bits, extended as if its type had the given signedness.
Value ZeroExtended(ElementType type, Value a) {
  return (AsUnsigned(a) << SpareBits(type)) >> SpareBits(type);
}
Value SignExtended(ElementType type, Value a) {
  return (AsSigned(a) << SpareBits(type)) >> SpareBits(type);
}

Value Shift(Opcode opcode, ElementType type, Value a, Value b) {
  const Value count = AsUnsigned(b);
  const int last = BitWidth(type) - 1;
  if (opcode == Opcode::kShiftRightArithmetic) {
    return Bitcast(SignExtended(type, a) >> AsSigned(AtMost(count, last)), a.type());
  }
  const Value bits = ZeroExtended(type, a);
  // LLVM 22 turns the select below into PTX's own shift, which sees only 32 bits of its count.
  const bool is_cut = a.code().target().is_gpu && BitWidth(type) > 32;
  const Value by = is_cut ? AtMost(count, last + 1) : count;
  const Value shifted = opcode == Opcode::kShiftLeft ? bits << by : bits >> by;
  return Bitcast(Select(count > last, Like(bits, 0), shifted), a.type());
}

// 1 where dividing would trap. That also gives MIN / -1 its quotient and remainder.
Value SafeDivisor(Value a, Value b) {
  Value traps = Equal(b, 0);
  if (IsSigned(a.type())) {
    const uint64_t lowest = uint64_t{1} << (8 * ByteWidth(a.type()) - 1);
    traps = traps | (Equal(a, lowest) & Equal(b, -1));
  }
  return Select(traps, Like(b, 1), b);
}

// a / b in f64, for magnitudes below 2^52. They pass through the mantissa of a constant, because
// only AVX-512 converts vectors of 64-bit integers.
Value ShortQuotient(Value a, Value b) {
  const Value anchor = a.code().Float(Scalar::kF64, 0x1p52);
  const auto real = [&](Value n) { return Bitcast(n | AsUnsigned(anchor), Scalar::kF64) - anchor; };
  const Value ratio = real(a) / real(b), nearest = ratio + anchor;
  return AsUnsigned(Select(nearest - anchor > ratio, nearest - 1, nearest)) - AsUnsigned(anchor);
}

// Most 64-bit integers are short enough for that.
Value LongQuotient(Value a, Value b) {
  const auto magnitude = [](Value n) { return AsUnsigned(IsSigned(n.type()) ? Max(n, -n) : n); };
  const Value x = magnitude(a), y = magnitude(b);
  const auto in_floats = [&] {
    const Value quotient = Bitcast(ShortQuotient(x, y), a.type());
    return Values{Select((a ^ b) < 0, -quotient, quotient)};
  };
  return a.code().IfElse(All(Equal((x | y) >> 52, 0)), in_floats, [&] { return Values{a / b}; })[0];
}

// LLVM shifts or multiplies if the divisor is a constant, but multiplies 64 bits lane by lane.
bool DividesNatively(Value a, Value b) {
  if (std::max(a.lanes(), b.lanes()) == 1) return true;
  const std::optional<int64_t> divisor = KnownInteger(b);
  return divisor &&
         (ByteWidth(b.type()) < 8 || std::has_single_bit(static_cast<uint64_t>(*divisor)));
}

// No processor divides vectors of integers, but a float that holds them gives the exact quotient.
Value SafeQuotient(Value a, Value b) {
  if (DividesNatively(a, b)) return a / b;
  const int bytes = ByteWidth(a.type());
  if (bytes == 8) return LongQuotient(a, b);
  const Scalar real = bytes == 4 ? Scalar::kF64 : Scalar::kF32;
  return Cast(Cast(a, real) / Cast(b, real), a.type());
}

Value Divide(Value a, Value b) {
  return Select(Equal(b, 0), Like(a, -1), SafeQuotient(a, SafeDivisor(a, b)));
}

Value Remainder(Value a, Value b) {
  const Value divisor = SafeDivisor(a, b);
  const bool is_native = DividesNatively(a, divisor);
  return Select(Equal(b, 0), a, is_native ? a % divisor : a - SafeQuotient(a, divisor) * divisor);
}

// By repeated squaring. A negative exponent gives 0 unless the base is 1 or -1.
Value IntegerPower(Value base, Value exponent) {
  const int lanes = std::max(base.lanes(), exponent.lanes());
  const Value is_negative = exponent < 0;
  const Value bits = AsUnsigned(Select(is_negative, exponent & 1, exponent));
  const Value power = base.code().While(
      {Splat(Like(base, 1), lanes), base, bits},
      [](const Values& state) { return Any(NotEqual(state[2], 0)); },
      [](const Values& state) {
        const Value product = state[0], square = state[1], rest = state[2];
        return Values{Select(NotEqual(rest & 1, 0), product * square, product), square * square,
                      rest >> 1};
      })[0];
  return Select(is_negative & NotEqual(base, 1) & NotEqual(base, -1), Like(base, 0), power);
}

}  // namespace

Value EmitIntegerOp(Opcode opcode, ElementType type, const Values& operands) {
  const Value a = operands[0];
  switch (opcode) {
    case Opcode::kAbs:
      return IsSigned(type) ? Max(a, -a) : a;
    case Opcode::kSign:
      return AtMost(IsSigned(type) ? AtLeast(a, -1) : a, 1);
    case Opcode::kClz:
      return Bitcast(CountLeadingZeros(ZeroExtended(type, a)) - SpareBits(type), a.type());
    case Opcode::kPopcnt:
      return Bitcast(CountOnes(ZeroExtended(type, a)), a.type());
    case Opcode::kShiftLeft:
    case Opcode::kShiftRightArithmetic:
    case Opcode::kShiftRightLogical:
      return Shift(opcode, type, a, operands[1]);
    case Opcode::kMulHi:
      return SpareBits(type) > 0 ? (a * operands[1]) >> BitWidth(type)
                                 : MultiplyHigh(a, operands[1]);
    case Opcode::kDivide:
      return Divide(a, operands[1]);
    case Opcode::kRemainder:
      return Remainder(a, operands[1]);
    case Opcode::kPower:
      return IntegerPower(a, operands[1]);
    default:
      KILN_UNREACHABLE();
  }
}

}  // namespace kiln::codegen
