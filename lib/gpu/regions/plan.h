// Regions: loops of small steps, and runs of them, that become one kernel.
#ifndef KILN_GPU_REGIONS_PLAN_H_
#define KILN_GPU_REGIONS_PLAN_H_

#include <map>
#include <optional>
#include <vector>

#include "gpu/regions/instances.h"
#include "passes/explain.h"

namespace kiln::gpu {

enum class Home : uint8_t {
  kGlobal,    // Where the memory plan has it.
  kTeam,      // A block's shared memory, or the registers of a thread that is alone.
  kRegister,  // Each thread of a block computes it for itself.
};

struct Region {
  // Neighbours in a schedule. A loop is alone.
  Instructions ops;
  Instances instances;
  // For each instance.
  int threads = 1;
  // Of every part that a step touches.
  std::map<Part, Home> homes;

  int64_t BytesOf(const Part& part) const {
    return part.run_bytes > 0 ? part.slice.size / instances.count : part.slice.size;
  }
};

// The regions among a computation's own instructions, where one kernel seems quicker than many.
// `explain`, unless it is empty, hears how each loop runs.
std::vector<Region> FindRegions(const HloComputation& computation, const MemoryPlan& plan,
                                const Explain& explain);

}  // namespace kiln::gpu

#endif  // KILN_GPU_REGIONS_PLAN_H_
