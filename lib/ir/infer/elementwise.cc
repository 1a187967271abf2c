#include "ir/float_format.h"
#include "ir/infer/rules.h"

namespace kiln::infer {
namespace {

using enum Opcode;

bool Accepts(Opcode opcode, ElementType type) {
  const bool is_pred = type == ElementType::kPred;
  switch (opcode) {
    case kAdd:
    case kClamp:
    case kCompare:
    case kConvert:
    case kMaximum:
    case kMinimum:
    case kMultiply:
    case kSelect:
      return true;
    case kDivide:
    case kNegate:
    case kPower:
    case kSubtract:
      return !is_pred;
    case kAbs:
    case kSign:
      return !is_pred && !IsUnsigned(type);
    case kRemainder:
      return IsInteger(type) || IsFloat(type);
    case kAnd:
    case kNot:
    case kOr:
    case kXor:
      return is_pred || IsInteger(type);
    case kClz:
    case kMulHi:
    case kPopcnt:
    case kShiftLeft:
    case kShiftRightArithmetic:
    case kShiftRightLogical:
      return IsInteger(type);
    case kCeil:
    case kErf:
    case kFloor:
    case kFma:
    case kIsFinite:
    case kMultiplyAdd:
    case kReducePrecision:
    case kRoundNearestAfz:
    case kRoundNearestEven:
    case kStochasticConvert:
      return IsFloat(type);
    case kComplex:
      return type == ElementType::kF32 || type == ElementType::kF64;
    default:
      return IsFloat(type) || IsComplex(type);
  }
}

// What operand `i` must be, if the op works on values of the shape `x`.
Shape ExpectedOperand(const OpView& op, int64_t i, const Shape& x) {
  const bool is_predicate = op.opcode == kSelect && i == 0;
  const bool may_be_scalar = is_predicate || (op.opcode == kClamp && i != 1);
  ElementType type = is_predicate ? ElementType::kPred : x.type();
  if (op.opcode == kStochasticConvert && i == 1) type = UnsignedType(8 * ByteWidth(type));
  return may_be_scalar && op.operand(i).rank() == 0 ? ScalarOf(type) : x.WithType(type);
}

}  // namespace

Result Elementwise(const OpView& op) {
  const Shape& x = op.operand(op.opcode == kSelect || op.opcode == kClamp ? 1 : 0);
  KILN_REQUIRE(Accepts(op.opcode, x.type()), Name(op.opcode), " is not defined for ", x.type());
  for (int64_t i = 0; i < op.count(); ++i) {
    const Shape expected = ExpectedOperand(op, i, x);
    KILN_REQUIRE(op.operand(i).type() == expected.type() && op.operand(i).dims() == expected.dims(),
                 "operand ", i, " is ", op.operand(i), " but must be ", expected);
  }
  switch (op.opcode) {
    case kAbs:
    case kImag:
    case kReal:
      return x.WithType(RealType(x.type()));
    case kCompare:
    case kIsFinite:
      return x.WithType(ElementType::kPred);
    case kComplex:
      return x.WithType(ComplexType(x.type()));
    case kConvert:
    case kStochasticConvert:
      return x.WithType(op.declared->type());
    case kReducePrecision: {
      const auto& bits = op.attrs<ReducePrecisionAttrs>();
      KILN_RETURN_IF_ERROR(CheckExtent("exponent_bits", bits.exponent_bits, 1));
      KILN_RETURN_IF_ERROR(CheckExtent("mantissa_bits", bits.mantissa_bits, 0));
      return x;
    }
    default:
      return x;
  }
}

}  // namespace kiln::infer
