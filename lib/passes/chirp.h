// The tables of Bluestein's algorithm.
#ifndef KILN_PASSES_CHIRP_H_
#define KILN_PASSES_CHIRP_H_

#include <cstdint>

#include "kiln/literal.h"

namespace kiln {

// Since jk = (j^2 + k^2 - (k - j)^2) / 2, a DFT is a convolution with a chirp, which DFTs of any
// length m of at least 2n - 1 can do. Multiply by `turns`, pad, transform, multiply by `response`,
// transform back without dividing, and multiply the first n terms by `turns` again.
struct Chirp {
  Literal turns, response;  // c128[n] and c128[m].
};
Chirp ChirpFor(int64_t n, int64_t m, bool inverse, int64_t divisor);

}  // namespace kiln

#endif  // KILN_PASSES_CHIRP_H_
