#include "codegen/math/elementwise.h"

#include <cstddef>
#include <vector>

#include "codegen/code/primitives.h"
#include "codegen/math/elements.h"
#include "codegen/math/operations.h"
#include "codegen/math/pair.h"
#include "ir/float_format.h"

namespace kiln::codegen {
namespace {

Value EmitCompare(const CompareAttrs& attrs, ElementType type, Value a, Value b) {
  if (attrs.total_order && IsFloat(a.type())) {
    a = TotalOrderKey(type, a);
    b = TotalOrderKey(type, b);
  }
  return Compare(attrs.direction, a, b);
}

// In f64, the product of narrower floats is exact. An inexact sum gets an odd last bit, so that the
// rounding to `type` gives what a single one would have.
Value EmitFma(ElementType type, const Values& x) {
  if (type == ElementType::kF64 || (type == ElementType::kF32 && x[0].code().target().has_fma))
    return FusedMultiplyAdd(x[0], x[1], x[2]);
  const Value a = Cast(x[0], Scalar::kF64) * Cast(x[1], Scalar::kF64), b = Cast(x[2], Scalar::kF64);
  const auto [sum, lost] = ExactSum(a, b);
  const Value toward_zero = AsUnsigned(sum) - ((AsUnsigned(sum) ^ AsUnsigned(lost)) >> 63);
  const Value odd = Select(Abs(lost) > 0, Bitcast(toward_zero | 1, Scalar::kF64), sum);
  return Convert(odd, ElementType::kF64, type);
}

// The result before it is narrowed to its type.
Value EmitArithmetic(const HloInstruction& instruction, const Values& x) {
  const ElementType type = instruction.operand(0)->type();
  const bool is_pred = type == ElementType::kPred;
  switch (instruction.opcode()) {
    case Opcode::kNegate:
      return -x[0];
    case Opcode::kNot:
      return ~x[0];
    case Opcode::kAnd:
      return x[0] & x[1];
    case Opcode::kOr:
      return x[0] | x[1];
    case Opcode::kXor:
      return x[0] ^ x[1];
    case Opcode::kAdd:
      return is_pred ? x[0] | x[1] : x[0] + x[1];
    case Opcode::kSubtract:
      return x[0] - x[1];
    case Opcode::kMultiply:
      return x[0] * x[1];
    case Opcode::kMultiplyAdd:
      return is_pred ? (x[0] & x[1]) | x[2] : MultiplyAdd(x[0], x[1], x[2]);
    default:
      break;
  }
  if (IsFloat(type)) return EmitFloatOp(instruction, x);
  if (!is_pred) return EmitIntegerOp(instruction.opcode(), type, x);
  Values bytes;
  for (Value operand : x) bytes.push_back(Cast(operand, Scalar::kU8));
  return Cast(EmitIntegerOp(instruction.opcode(), ElementType::kU8, bytes), Scalar::kBool);
}

// Whether the op, given values of its type, can only give another.
bool NeedsNoRounding(const HloInstruction& instruction) {
  const ElementType type = instruction.type();
  return (instruction.is(Opcode::kAbs) || instruction.is(Opcode::kNegate)) && IsFloat(type) &&
         FormatOf(type).specials == FloatFormat::Specials::kIeee;
}

Values TupleElement(const HloInstruction& element, const Values& tuple) {
  const std::vector<Shape>& shapes = element.operand(0)->shape().elements();
  auto first = tuple.begin();
  for (int64_t i = 0; i < element.attrs<IndexAttrs>().index; ++i)
    first += std::ssize(shapes[i].Leaves());
  return {first, first + std::ssize(element.shape().Leaves())};
}

}  // namespace

Value EmitElementwise(const HloInstruction& instruction, const Values& operands) {
  const ElementType from = instruction.operand(0)->type(), to = instruction.type();
  const Value a = operands[0];
  switch (instruction.opcode()) {
    case Opcode::kConvert:
      return Convert(a, from, to);
    case Opcode::kBitcastConvert:
      return FromMemory(to, Bitcast(ToMemory(from, a), MemoryScalar(to)));
    case Opcode::kCompare:
      return EmitCompare(instruction.attrs<CompareAttrs>(), from, a, operands[1]);
    case Opcode::kSelect:
      return Select(a, operands[1], operands[2]);
    case Opcode::kMaximum:
      return Larger(a, operands[1]);
    case Opcode::kMinimum:
      return Smaller(a, operands[1]);
    case Opcode::kFma:
      return EmitFma(to, operands);
    case Opcode::kClamp:
      return Smaller(Larger(operands[1], a), operands[2]);
    default:
      const Value result = EmitArithmetic(instruction, operands);
      return NeedsNoRounding(instruction) ? result : Narrow(to, result);
  }
}

Values EmitScalarComputation(const HloComputation& computation, const Values& arguments) {
  return EmitScalarInstruction(*computation.root(), arguments);
}

Values EmitScalarInstruction(const HloInstruction& wanted, const Values& arguments) {
  const HloComputation& computation = wanted.parent();
  std::vector<Values> leaves(computation.id_limit());
  auto argument = arguments.begin();
  for (const HloInstruction* parameter : computation.parameters()) {
    const auto count = std::ssize(parameter->shape().Leaves());
    leaves[parameter->id()].assign(argument, argument + count);
    argument += count;
  }
  for (const HloInstruction* instruction : computation.PostOrder()) {
    if (!leaves[wanted.id()].empty()) break;
    if (instruction->is(Opcode::kParameter)) continue;
    Values operands;
    for (const HloInstruction* operand : instruction->operands()) {
      operands.insert(operands.end(), leaves[operand->id()].begin(), leaves[operand->id()].end());
    }
    Values& result = leaves[instruction->id()];
    if (instruction->is(Opcode::kConstant)) {
      result = {ElementOf(arguments[0].code(), instruction->attrs<ConstantAttrs>().literal, 0)};
    } else if (instruction->is(Opcode::kTuple)) {
      result = operands;
    } else if (instruction->is(Opcode::kGetTupleElement)) {
      result = TupleElement(*instruction, operands);
    } else {
      result = {EmitElementwise(*instruction, operands)};
    }
  }
  return leaves[wanted.id()];
}

}  // namespace kiln::codegen
