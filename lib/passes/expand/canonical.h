// The parts of the canonical form that more than one pass must agree on.
#ifndef KILN_PASSES_EXPAND_CANONICAL_H_
#define KILN_PASSES_EXPAND_CANONICAL_H_

#include "kiln/computation.h"

namespace kiln::formula {

// Whether the op hands arrays on without looking at their elements.
bool OnlyPassesOn(Opcode opcode);

// Whether the op applies its computation to scalars.
bool AppliesToScalars(Opcode opcode);

// Whether a computation is straight-line code on scalars.
bool IsFlat(const HloComputation& computation);

// CheckCanonicalForm, for one instruction.
absl::Status CheckCanonical(const HloInstruction& instruction);

inline bool IsEmpty(const Shape& shape) { return shape.is_array() && shape.element_count() == 0; }

}  // namespace kiln::formula

#endif  // KILN_PASSES_EXPAND_CANONICAL_H_
