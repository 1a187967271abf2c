// The simplifier's rules, one family to a file, and the helpers that families share.
#ifndef KILN_PASSES_SIMPLIFY_RULES_H_
#define KILN_PASSES_SIMPLIFY_RULES_H_

#include "ir/dims.h"
#include "kiln/rewrite.h"
#include "passes/match.h"

namespace kiln {

Rules ArithmeticRules();
Rules LogicRules();
Rules ElementwiseRules();
Rules ReshapeRules();
Rules SliceRules();
Rules ConcatenateRules();
Rules IndexingRules();
Rules MaskRules();
Rules ContractionRules();
Rules ReduceRules();
Rules TupleRules();
Rules ControlRules();

// Whether it is a pad that neither crops nor spreads its operand.
bool OnlyAddsEdges(const HloInstruction& x);
// Takes such padding into one dimension of a window. False if the window cannot express it.
bool AddPadding(WindowDim& dim, const Padding& padding);

}  // namespace kiln

#endif  // KILN_PASSES_SIMPLIFY_RULES_H_
