#ifndef KILN_PASSES_COUNTS_H_
#define KILN_PASSES_COUNTS_H_

#include "kiln/rewrite.h"

namespace kiln {

// A scatter that adds float ones to zeros, as a histogram does, counts in integers instead if every
// count is exact. Their order is then free, so threads can share them. It needs so many updates for
// each element.
Op CountInIntegers(int64_t updates_per_element, Rewriter& b, HloInstruction& scatter);

}  // namespace kiln

#endif  // KILN_PASSES_COUNTS_H_
