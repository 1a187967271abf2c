#ifndef KILN_CPU_PASSES_CONTRACTIONS_H_
#define KILN_CPU_PASSES_CONTRACTIONS_H_

#include "cpu/machine.h"
#include "kiln/pass.h"

namespace kiln::cpu {

// Puts each dot and convolution in the form that kernels take.
//
// Ensures: its operands and result have one type, of 32 or 64 bits, unless its depth is grouped;
//          a dot's right operand is its weight, or the side that gives the last dimension of what
//          is done with it; and a convolution that uses tiles has no padding or base dilation.
// The simplifier would undo this, so it must not run afterwards.
absl::StatusOr<bool> LowerContractions(HloModule& module, const Machine& machine,
                                       const PassOptions& options);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_CONTRACTIONS_H_
