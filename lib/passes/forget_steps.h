// Takes out of a module what one backend's lowering has put in for its own kernels.
#ifndef KILN_PASSES_FORGET_STEPS_H_
#define KILN_PASSES_FORGET_STEPS_H_

#include "kiln/instruction.h"
#include "kiln/pass.h"

namespace kiln {

// An array that holds nothing yet, for updates that will cover it.
inline CustomCallAttrs BlankAttrs() { return {.target = "kiln.blank"}; }
bool IsBlank(const HloInstruction& op);

// Replaces each step by the computation that it stands for, and each blank array by zeros. Their
// kernels trust what lowering has put around them, which a module from a file need not have.
extern const Pass kForgetSteps;

}  // namespace kiln

#endif  // KILN_PASSES_FORGET_STEPS_H_
