// Rules for arithmetic with a constant.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "ir/float_format.h"
#include "passes/simplify/rules.h"

namespace kiln {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Each further factor of a power adds rounding error.
constexpr double kMaxFactors = 8;

bool IsAllOnes(Op x) {
  const Literal* splat = Splat(x);
  if (!splat) return false;
  const uint64_t mask = ~uint64_t{0} >> (64 - BitWidth(x->type()));
  return (static_cast<uint64_t>(splat->GetInteger(0)) & mask) == mask;
}

// A sum is -0 only if all its terms are.
bool IsNeverMinusZero(Op x, int depth = 2) {
  if (!IsFloat(x->type())) return !IsComplex(x->type());
  auto holds_for = [&](Op operand) { return depth > 0 && IsNeverMinusZero(operand, depth - 1); };
  switch (x->opcode()) {
    case Opcode::kAbs:
    case Opcode::kExp:
      return true;
    case Opcode::kAdd:
      return IsSplat(x->operand(0), 0) || IsSplat(x->operand(1), 0);
    case Opcode::kReduce:
      return CombinerOpcode(*x->callee()) == Opcode::kAdd && IsSplat(x->operand(1), 0);
    case Opcode::kReshape:
    case Opcode::kConcatenate:
      return std::all_of(x->operands().begin(), x->operands().end(), holds_for);
    default:
      return false;
  }
}

// Whether `x op y` is x.
bool IsNeutral(Opcode opcode, Op x, Op y) {
  switch (opcode) {
    case Opcode::kAdd:  // -0 + 0 is +0.
      return IsSplat(y, -0.0) || (IsSplat(y, 0) && IsNeverMinusZero(x));
    case Opcode::kSubtract:
    case Opcode::kOr:
    case Opcode::kXor:
    case Opcode::kShiftLeft:
    case Opcode::kShiftRightArithmetic:
    case Opcode::kShiftRightLogical:
      return IsSplat(y, 0);
    case Opcode::kMultiply:
    case Opcode::kDivide:
    case Opcode::kPower:
      return IsSplat(y, 1);
    case Opcode::kAnd:
      return IsAllOnes(y);
    case Opcode::kMaximum:
      return IsSplat(y, -kInfinity);
    case Opcode::kMinimum:
      return IsSplat(y, kInfinity);
    default:
      return false;
  }
}

// x * 1 => x, and the like.
Op DropNeutralOperand(Rewriter&, HloInstruction& op) {
  if (op.operand_count() != 2) return nullptr;
  Op x = op.operand(0), y = op.operand(1);
  if (IsNeutral(op.opcode(), x, y)) return x;
  return IsCommutative(op.opcode()) && IsNeutral(op.opcode(), y, x) ? y : nullptr;
}

// x * 0 => 0, x & 0 => 0, x | ~0 => ~0. Not for floats, where x * 0 may be NaN or -0.
Op KeepAbsorbingOperand(Rewriter&, HloInstruction& op) {
  if (IsFloat(op.type())) return nullptr;
  for (Op operand : op.operands()) {
    if (op.is(Opcode::kOr) ? IsAllOnes(operand) : IsSplat(operand, 0)) return operand;
  }
  return nullptr;
}

// max(x, x) => x, and the like.
Op DropRepeatedOperand(Rewriter&, HloInstruction& op) {
  return op.operand(0) == op.operand(1) ? op.operand(0) : nullptr;
}

// -(-x) => x and ~(~x) => x.
Op CancelInvolution(Rewriter&, HloInstruction& op) {
  Op inner = op.operand(0);
  return inner->is(op.opcode()) ? inner->operand(0) : nullptr;
}

// x / 2^k => x * 2^-k. Exact, so long as neither constant is a denormal that might be flushed.
Op DivideByPowerOfTwo(Rewriter& b, HloInstruction& divide) {
  const std::optional<double> divisor = SplatValue(divide.operand(1));
  if (!divisor || !IsFloat(divide.type()) || BitWidth(divide.type()) < 16) return nullptr;
  int exponent = 0;
  if (std::abs(std::frexp(*divisor, &exponent)) != 0.5) return nullptr;
  if (std::abs(exponent - 1) >= FormatOf(divide.type()).bias) return nullptr;
  return b.Multiply(divide.operand(0), b.Full(divide.shape(), 1 / *divisor));
}

Op MultiplyRepeatedly(Rewriter& b, Op x, int factors) {
  if (factors == 1) return x;
  Op half = MultiplyRepeatedly(b, x, factors / 2);
  Op square = b.Multiply(half, half);
  return factors % 2 == 0 ? square : b.Multiply(square, x);
}

// x^0.5 or x^-0.5. Unlike the roots, these take -0 for +0 and -inf for +inf.
Op HalfPower(Rewriter& b, Op x, Opcode root) {
  Op is_minus_infinity = b.Compare(x, b.Full(x->shape(), -kInfinity), {Comparison::kEq});
  Op base = b.Select(is_minus_infinity, b.Full(x->shape(), kInfinity), x);
  return b.Make(Opcode::kAbs, {b.Make(root, {base})});
}

// x^c => a product of x, 1 / x or their roots, for small whole and half c. The reciprocal comes
// first, so that no factor overflows unless the result does.
Op ExpandConstantPower(Rewriter& b, HloInstruction& power) {
  const std::optional<double> exponent = SplatValue(power.operand(1));
  if (!exponent) return nullptr;
  if (*exponent == 0) return b.Full(power.shape(), 1);
  const bool is_whole = *exponent == std::trunc(*exponent);
  const double factors = std::abs(*exponent) * (is_whole ? 1 : 2);
  if (factors != std::trunc(factors) || factors > kMaxFactors) return nullptr;

  Op x = power.operand(0);
  if (IsFloat(power.type())) {
    // A narrow type would lose too much by rounding each factor.
    if (b.strict() || (BitWidth(power.type()) < 32 && *exponent != 2)) return nullptr;
  } else if (*exponent < 0) {
    return nullptr;
  }
  if (!is_whole) {
    x = HalfPower(b, x, *exponent < 0 ? Opcode::kRsqrt : Opcode::kSqrt);
  } else if (*exponent < 0) {
    x = b.Divide(b.Full(power.shape(), 1), x);
  }
  return MultiplyRepeatedly(b, x, static_cast<int>(factors));
}

}  // namespace

Rules ArithmeticRules() {
  return {
      {kAnyElementwise, DropNeutralOperand},   {Opcode::kMultiply, KeepAbsorbingOperand},
      {Opcode::kAnd, KeepAbsorbingOperand},    {Opcode::kOr, KeepAbsorbingOperand},
      {Opcode::kAnd, DropRepeatedOperand},     {Opcode::kOr, DropRepeatedOperand},
      {Opcode::kMaximum, DropRepeatedOperand}, {Opcode::kMinimum, DropRepeatedOperand},
      {Opcode::kNegate, CancelInvolution},     {Opcode::kNot, CancelInvolution},
      {Opcode::kDivide, DivideByPowerOfTwo},   {Opcode::kPower, ExpandConstantPower},
  };
}

}  // namespace kiln
