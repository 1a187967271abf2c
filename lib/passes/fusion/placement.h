// What every backend's fusion decides for each value, and how that becomes fusions.
#ifndef KILN_PASSES_FUSION_PLACEMENT_H_
#define KILN_PASSES_FUSION_PLACEMENT_H_

#include <functional>
#include <optional>
#include <vector>

#include "kiln/computation.h"
#include "passes/fusion/hazards.h"

namespace kiln {

// An instruction can be both inlined and stored, if that is cheaper than loading it.
struct Placement {
  // The kernels that read it compute it themselves.
  bool inlined = false;
  // It is the root of this kernel.
  std::optional<FusionAttrs> kernel;
  // It names bytes of its operand, and needs no kernel.
  bool is_view = false;
  // The tiled contraction in its kernel, if there is one.
  const HloInstruction* contraction = nullptr;
};

bool HasOneUser(const HloInstruction& op);
// Whether a kernel can compute it where it is used. For the element of a variadic reduction, no
// other may be needed.
bool IsFusible(const HloInstruction& op);
// The op that does the work: for the element of a variadic reduction, that reduction.
const HloInstruction& Core(const HloInstruction& op);
bool RepeatsScalar(const HloInstruction& op);
// How many its inner loops take for one element, and how many elements it has.
double Steps(const HloInstruction& op);
double Elements(const HloInstruction& op);

// The kind of the kernel that has this root, and what it does in place.
FusionAttrs KernelAttrs(const HloInstruction& root, bool has_tiles);

// A backend's decisions, by instruction id. It must store `late_parts`, so that they are read
// before an update in place.
using PlaceAll =
    std::function<std::vector<Placement>(const Hazards&, const InstructionSet& late_parts)>;
// Asks again while its decisions make more parts late.
std::vector<Placement> PlaceAroundUpdates(const HloComputation& computation, const PlaceAll& place);

// Replaces each kernel's root by a fusion, which `made` hears of, and removes barriers. Returns
// whether anything changed.
bool OutlineKernels(HloComputation& computation, const std::vector<Placement>& placements,
                    const std::function<void(HloInstruction& root, HloInstruction& fusion)>& made);

}  // namespace kiln

#endif  // KILN_PASSES_FUSION_PLACEMENT_H_
