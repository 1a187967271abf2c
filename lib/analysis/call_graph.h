// Which computations run as schedules of their own, as opposed to inside a kernel.
#ifndef KILN_ANALYSIS_CALL_GRAPH_H_
#define KILN_ANALYSIS_CALL_GRAPH_H_

#include <vector>

#include "kiln/computation.h"

namespace kiln {

// A while, conditional or call.
bool IsControlFlow(const HloInstruction& instruction);

// The entry and what it reaches through control flow alone, callees first.
std::vector<HloComputation*> ControlFlowComputations(const HloModule& module);

}  // namespace kiln

#endif  // KILN_ANALYSIS_CALL_GRAPH_H_
