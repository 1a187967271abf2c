// Steps: the custom calls in which a backend does the work of a computation in its own way.
//
// Each calls that computation. Its operands are the computation's arguments, then working arrays.
// Its result is a tuple of working arrays, after the computation's results if it is the last step.
// Only steps read working arrays, so the module keeps its meaning whatever they hold.
#ifndef KILN_IR_STEPS_H_
#define KILN_IR_STEPS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "kiln/instruction.h"

namespace kiln {

CustomCallAttrs StepAttrs(std::string_view name, bool is_last);

// Empty for any other instruction, and for a step whose arrays do not fit its computation.
std::string_view StepName(const HloInstruction& instruction);
bool IsLastStep(const HloInstruction& step);

// A step's configuration may say that its first working array has a number for each row of an
// `argument` along `dim`, as in "{summarises = 3, along = 1}". It needs those of the rows it reads.
struct Summary {
  int64_t argument, dim;
};
// Nothing if it says no such thing, or the arrays do not fit.
std::optional<Summary> SummaryOf(const HloInstruction& step);

}  // namespace kiln

#endif  // KILN_IR_STEPS_H_
