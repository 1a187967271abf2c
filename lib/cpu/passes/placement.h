// Decides which values go to memory and which are computed where they are used.
#ifndef KILN_CPU_PASSES_PLACEMENT_H_
#define KILN_CPU_PASSES_PLACEMENT_H_

#include <optional>
#include <vector>

#include "cpu/machine.h"
#include "kiln/computation.h"

namespace kiln::cpu {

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

// The kind of the kernel that has this root, and what it does in place.
FusionAttrs KernelAttrs(const HloInstruction& root, bool has_tiles);

// By instruction id. Every instruction must be live, or be needed for one of `also_stored`.
std::vector<Placement> PlaceValues(const HloComputation& computation,
                                   const std::vector<HloInstruction*>& also_stored,
                                   const Machine& machine);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PASSES_PLACEMENT_H_
