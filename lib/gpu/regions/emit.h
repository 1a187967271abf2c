// The kernel of a region.
#ifndef KILN_GPU_REGIONS_EMIT_H_
#define KILN_GPU_REGIONS_EMIT_H_

#include <string>

#include "codegen/code/code.h"
#include "gpu/regions/plan.h"
#include "object/kernel.h"

namespace kiln::gpu {

// A team for each instance goes through the steps, with a barrier wherever one of its threads needs
// what another did. The cancel flag ends every loop.
object::DeviceWork EmitRegion(codegen::Code& code, const Region& region, const std::string& symbol);

}  // namespace kiln::gpu

#endif  // KILN_GPU_REGIONS_EMIT_H_
