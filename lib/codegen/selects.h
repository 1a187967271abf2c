// Selects that skip a costly operand while no lane takes it, as with the rare cases of a formula.
#ifndef KILN_CODEGEN_SELECTS_H_
#define KILN_CODEGEN_SELECTS_H_

#include "codegen/generator.h"

namespace kiln::codegen {

// The operands of `given`, which may be null, are not evaluated.
Value EmitSelect(Generator& generator, const HloInstruction& select, const Index& index,
                 const HloInstruction* given);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_SELECTS_H_
