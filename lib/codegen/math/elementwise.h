// The elementwise ops of HLO, on registers.
#ifndef KILN_CODEGEN_MATH_ELEMENTWISE_H_
#define KILN_CODEGEN_MATH_ELEMENTWISE_H_

#include "codegen/code/code.h"
#include "kiln/computation.h"

namespace kiln::codegen {

// Applies an elementwise instruction, or a bitcast-convert between types of one width, to scalars
// and vectors. Any operand bits are safe, and a lane's result does not depend on the lane count.
Value EmitElementwise(const HloInstruction& instruction, const Values& operands);

// Applies a computation on scalars lane by lane, and gives the leaves of its result. It has only
// parameters, constants, tuples, get-tuple-elements and what EmitElementwise takes.
Values EmitScalarComputation(const HloComputation& computation, const Values& arguments);
// The same, but gives the leaves of any instruction in such a computation.
Values EmitScalarInstruction(const HloInstruction& wanted, const Values& arguments);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_MATH_ELEMENTWISE_H_
