// Which operands a kernel may write its results over.
#ifndef KILN_PASSES_FUSION_OVERWRITES_H_
#define KILN_PASSES_FUSION_OVERWRITES_H_

#include <vector>

#include "kiln/instruction.h"

namespace kiln {

// For a loop or contraction fusion: the operands of a result's size that an element reads only at
// its own offset. They are safe if each element is stored after its loads.
std::vector<BufferPair> ElementwiseOverwrites(const HloInstruction& fusion);

inline bool HasSameElements(const Shape& a, const Shape& b) {
  return a.element_count() == b.element_count() && a.byte_size() == b.byte_size();
}

}  // namespace kiln

#endif  // KILN_PASSES_FUSION_OVERWRITES_H_
