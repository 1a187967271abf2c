// Where masks end a reducing op's loops early.
#ifndef KILN_ANALYSIS_INNER_LIMITS_H_
#define KILN_ANALYSIS_INNER_LIMITS_H_

#include <map>
#include <vector>

#include "analysis/index_map.h"

namespace kiln {

struct InnerLimits {
  // By a loop's place in InnerDims: from this step on, all terms are neutral. It is the same in all
  // lanes, and may be negative or past the loop's end.
  std::map<int64_t, Affine> ends;
  // What a kernel must hold to see that: the masks, and the ops between them and this one. Some of
  // those masks may still matter within the ends.
  std::vector<const HloInstruction*> ops;
};

// For the element at `index` of a reduce or a dot. Any other op has none.
InnerLimits FindInnerLimits(const HloInstruction& op, const Index& index, AffineContext& context,
                            const StartFn& start);

// For any element, with a variable for each size.
InnerLimits FindInnerLimits(const HloInstruction& op, AffineContext& context);

}  // namespace kiln

#endif  // KILN_ANALYSIS_INNER_LIMITS_H_
