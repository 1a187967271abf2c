// What an instruction does, as a profile reports it.
#ifndef KILN_ANALYSIS_WORK_H_
#define KILN_ANALYSIS_WORK_H_

#include "kiln/instruction.h"

namespace kiln {

struct Work {
  // Any arithmetic op on one element counts as one, and a multiply-add as two.
  double flops = 0;
  // Each element that it must read or write, once.
  double bytes = 0;
};

// A loop's is not known, and given as none.
Work WorkOf(const HloInstruction& instruction);

}  // namespace kiln

#endif  // KILN_ANALYSIS_WORK_H_
