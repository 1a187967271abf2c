// From a fusion to its launches.
#ifndef KILN_GPU_EMIT_FUSION_H_
#define KILN_GPU_EMIT_FUSION_H_

#include "gpu/emit/launches.h"

namespace kiln::gpu {

// Whether EmitFill does its work.
bool IsFill(const HloInstruction& fusion);

// Whether a region can hold it.
bool RunsInAnyTeam(const HloInstruction& fusion);

// Whichever of the emitters suits its kind.
absl::Status EmitFusion(Launches& launches, const HloInstruction& fusion);

}  // namespace kiln::gpu

#endif  // KILN_GPU_EMIT_FUSION_H_
