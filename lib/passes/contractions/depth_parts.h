// Threads for a dot or convolution that has few results and a long depth.
#ifndef KILN_PASSES_CONTRACTIONS_DEPTH_PARTS_H_
#define KILN_PASSES_CONTRACTIONS_DEPTH_PARTS_H_

#include "kiln/builder.h"

namespace kiln {

// Replaces it by the sum of a batch of its kind, each over a part of the depth. There may be fewer
// parts than asked for, and with one it stays as it is.
void SplitDepth(Builder& b, Op contraction, int64_t parts);

}  // namespace kiln

#endif  // KILN_PASSES_CONTRACTIONS_DEPTH_PARTS_H_
