// The types and the padding of dots and convolutions, as every backend's kernels take them.
#ifndef KILN_PASSES_CONTRACTIONS_OPERANDS_H_
#define KILN_PASSES_CONTRACTIONS_OPERANDS_H_

#include "kiln/builder.h"

namespace kiln {

// The type of 32 or 64 bits in which its products are summed.
ElementType SumType(const HloInstruction& contraction);

void ConvertOperand(Builder& b, Op op, int64_t operand, ElementType type);
// Gives its operands and its result one type, through converts.
void Widen(Builder& b, Op contraction, ElementType wide);

// Whether they are known to be. Only then is skipping padding the same as multiplying by it.
bool IsFinite(const HloInstruction& weights);
// Moves the padding and the base dilation into a pad of the input.
void MakePaddingExplicit(Builder& b, Op convolution);

}  // namespace kiln

#endif  // KILN_PASSES_CONTRACTIONS_OPERANDS_H_
