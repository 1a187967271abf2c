// Recognises the computations that reductions commonly combine with.
#ifndef KILN_IR_COMBINER_H_
#define KILN_IR_COMBINER_H_

#include <optional>

#include "kiln/computation.h"
#include "kiln/literal.h"

namespace kiln {

// The op, if the computation is one commutative op on its two parameters.
std::optional<Opcode> CombinerOpcode(const HloComputation& combiner);

// Whether the computation is the same with its two sides swapped, but for the order of the operands
// of commutative ops.
bool Commutes(const HloComputation& combiner);

// The scalar that leaves every value as it is, if the combiner is known to have one.
std::optional<Literal> IdentityOf(const HloComputation& combiner);

}  // namespace kiln

#endif  // KILN_IR_COMBINER_H_
