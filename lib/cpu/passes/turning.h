// Storing an array with its dimensions in another order. A kernel can read and write any layout
// through its index maps, so this needs no rule for any op: the writer ends with a transpose, and
// the readers start by undoing it.
#ifndef KILN_CPU_PASSES_TURNING_H_
#define KILN_CPU_PASSES_TURNING_H_

#include <map>
#include <vector>

#include "kiln/builder.h"

namespace kiln::cpu {

// For each operand of a kernel, and then its result: the order in which its dimensions are stored,
// or nothing if it is row-major.
using Turns = std::vector<Dims>;

bool IsLoopKernel(const HloInstruction& op);
// Whether its root is a dynamic-update-slice, whose first operand and result must turn together.
bool IsUpdateKernel(const HloInstruction& op);

Op AddTranspose(Op x, const Dims& order);
Op AddTransposingKernel(Op x, const Dims& order);

// Fills `body`, which is empty, from the body of a loop or update kernel.
void CopyTurned(const HloComputation& original, const Turns& turns, HloComputation& body);
void TurnKernel(HloInstruction& kernel, const Turns& turns);
void TurnConstant(Op constant, const Dims& order);
// Turns these elements of a loop's state before it, and back after it. The kernels of its body are
// already turned.
void TurnState(HloInstruction& loop, const std::map<int64_t, Dims>& orders);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_TURNING_H_
