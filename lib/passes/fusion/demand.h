// Works back from the masks to find how much of each array a call needs.
#ifndef KILN_PASSES_FUSION_DEMAND_H_
#define KILN_PASSES_FUSION_DEMAND_H_

#include <vector>

#include "kiln/builder.h"

namespace kiln {

// As in FusionAttrs::extents.
struct Extent {
  int64_t stride, count;
  Op size;
};

// By the id of an instruction, extents that its users keep to. They may be ignored, or rounded up.
// No size depends on the instruction that it is for, even through the sizes of others.
//
// It adds the ops that compute those sizes, which nothing uses yet. It removes the masks that have
// no fill, and takes out of the way those whose fill a user does not need.
std::vector<std::vector<Extent>> FindExtents(HloComputation& computation);

// Marks what a loop only reads as needed no further than its body has `extents` for.
void CropInvariants(HloInstruction& loop, const std::vector<std::vector<Extent>>& extents);

// Makes these the extents of a fusion that has none.
void SetExtents(HloInstruction& fusion, const std::vector<Extent>& extents);
// The reverse, for one whose body is its own.
std::vector<Extent> TakeExtents(HloInstruction& fusion);

}  // namespace kiln

#endif  // KILN_PASSES_FUSION_DEMAND_H_
