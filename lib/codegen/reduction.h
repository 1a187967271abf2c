// The inner loops of reduce, reduce-window, and the contractions that use no tiles.
#ifndef KILN_CODEGEN_REDUCTION_H_
#define KILN_CODEGEN_REDUCTION_H_

#include "codegen/generator.h"

namespace kiln::codegen {

// How a reducing op runs its inner loops.
struct InnerLoops {
  // InnerDims, with short trailing ones joined.
  Dims sizes;
  // Of the last loop. It is vectorised only where the op's own index is not.
  int lanes = 1;
};
// `native_lanes` is how many 32-bit elements a register holds.
InnerLoops PlanInnerLoops(const HloInstruction& op, const Index& index, int native_lanes);

// If `index` has lanes, each folds its own element. Otherwise the lanes share the work of one.
Values EmitReduction(Generator& generator, const HloInstruction& op, const Index& index);

// What a reducing op starts from, and the result of two runs of its terms, in order.
Values InitialValues(Generator& generator, const HloInstruction& op);
Values CombineSums(const HloInstruction& op, const Values& a, const Values& b);
// Takes in what one step of its inner loops reads.
Values AddTerms(const HloInstruction& op, const Values& sums, const Values& terms);

// sum + a * b, in the way that contractions accumulate.
Value AddProduct(Value sum, Value a, Value b);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_REDUCTION_H_
