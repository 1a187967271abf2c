// What one element of a fused expression reads.
#ifndef KILN_ANALYSIS_READS_H_
#define KILN_ANALYSIS_READS_H_

#include <vector>

#include "analysis/index_map.h"

namespace kiln {

// One element of an instruction in a fusion.
struct Evaluation {
  const HloInstruction* op;
  Index index;
  // Only some elements or steps need it, and for the others the index may be out of bounds.
  bool is_conditional = false;
  // Those that choose among its own operands.
  Conditions conditions;
};

// All that the element at `index` of `value` is made from, itself too, operands first. Inner loops
// and run-time starts get new variables. It leaves out `given`, whose elements are at hand.
std::vector<Evaluation> EvaluationsOf(const HloInstruction& value, const Index& index,
                                      AffineContext& context,
                                      const HloInstruction* given = nullptr);

}  // namespace kiln

#endif  // KILN_ANALYSIS_READS_H_
