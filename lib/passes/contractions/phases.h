#ifndef KILN_PASSES_CONTRACTIONS_PHASES_H_
#define KILN_PASSES_CONTRACTIONS_PHASES_H_

#include "kiln/builder.h"

namespace kiln {

// A transposed convolution, or the gradient of a strided one, spreads its input out with zeros.
// Each output then meets the input at only some taps, by its phase: its position modulo the spread.
// This replaces such a convolution by a small one for each phase, interleaved.
void SplitIntoPhases(Builder& b, Op convolution, bool weights_are_finite);

}  // namespace kiln

#endif  // KILN_PASSES_CONTRACTIONS_PHASES_H_
