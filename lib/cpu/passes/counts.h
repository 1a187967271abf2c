#ifndef KILN_CPU_PASSES_COUNTS_H_
#define KILN_CPU_PASSES_COUNTS_H_

#include "kiln/rewrite.h"

namespace kiln::cpu {

// A scatter that adds float ones to zeros, as a histogram does, counts in integers instead if every
// count is exact. Their order is then free, so threads can share them.
Op CountInIntegers(Rewriter& b, HloInstruction& scatter);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_COUNTS_H_
