// What passes share: questions about an instruction, and small pieces of rewrites.
#ifndef KILN_PASSES_MATCH_H_
#define KILN_PASSES_MATCH_H_

#include <cstdint>
#include <optional>

#include "ir/combiner.h"
#include "ir/dims.h"
#include "kiln/computation.h"
#include "kiln/rewrite.h"

namespace kiln {

// The dimension numbers of a broadcast, transpose, reverse or reduce.
inline const Dims& DimsOf(const HloInstruction& x) { return x.attrs<DimsAttrs>().dims; }

// Whether the two differ only in dimensions of size 1.
bool EqualButForOnes(Dims a, Dims b);

// The array of one element that `x` repeats, which may be `x` itself, or null.
Op RepeatedElement(Op x);
// That element if it is a constant of any type but complex, or null.
const Literal* Splat(Op x);
std::optional<double> SplatValue(Op x);
// Tells the two zeros apart.
bool IsSplat(Op x, double value);
bool AreEqualSplats(Op a, Op b);

// Where a window starts once `start` is clamped to [0, last], if that is known.
std::optional<int64_t> KnownStart(Op start, int64_t last);

inline bool IsLess(Op x) {
  return x->is(Opcode::kCompare) && x->attrs<CompareAttrs>().direction == Comparison::kLt;
}

// Whether it is `i < 0 ? anything : i`, which is how a negative index is made to count from the
// end.
inline bool KeepsIndexUnlessNegative(Op x) {
  Op test = x->is(Opcode::kSelect) ? x->operand(0) : nullptr;
  return test && IsLess(test) && test->operand(0) == x->operand(2) && IsSplat(test->operand(1), 0);
}

// Whether it is an iota along `dim`, or a broadcast of one.
bool CountsAlong(Op x, int64_t dim);

// Whether `x` is not needed once `user` is gone.
bool IsUsedOnlyBy(const HloInstruction& x, const HloInstruction& user);

// Whether `init` is a constant that `combiner` may take in any number of times without a trace.
bool MayRepeatInit(const HloComputation& combiner, Op init);

// Whether a computation on scalars is made of elementwise ops alone.
bool CanApplyToArrays(const HloComputation& computation);

// The slice that keeps everything.
inline SliceAttrs WholeSlice(const Dims& dims) {
  return {Dims(dims.size(), 0), dims, Dims(dims.size(), 1)};
}

// A computation for which CanApplyToArrays holds, applied at each index of `arguments`, which have
// equal dimensions. Returns one array for each of its results.
Ops ApplyToArrays(Rewriter& b, const HloComputation& computation, const Ops& arguments);

// Removes `op` and what only it used, at once, so that the old weights do not pile up.
void RemoveIfUnused(Op op);

// A reduce or reduce-window that adds or multiplies 16-bit floats, done in f32 and converted back.
// Null for any other.
Op WidenSum(Builder& b, Op reduce);

}  // namespace kiln

#endif  // KILN_PASSES_MATCH_H_
