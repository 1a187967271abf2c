// The elementwise ops that depend on the kind of element. Results are not yet narrowed to `type`.
#ifndef KILN_CODEGEN_MATH_OPERATIONS_H_
#define KILN_CODEGEN_MATH_OPERATIONS_H_

#include "codegen/code/code.h"
#include "kiln/instruction.h"

namespace kiln::codegen {

Value EmitIntegerOp(Opcode opcode, ElementType type, const Values& operands);
Value EmitFloatOp(const HloInstruction& instruction, const Values& operands);

// The maximum and minimum ops, on any type.
Value Larger(Value a, Value b);
Value Smaller(Value a, Value b);

// A signed integer that orders as the float `value` does in the total order.
Value TotalOrderKey(Value value);
// The same for a register that holds a `type`. The keys of two types do not compare.
Value TotalOrderKey(ElementType type, Value value);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_MATH_OPERATIONS_H_
