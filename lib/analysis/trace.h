// Follows one vector of a fused expression down to its loads, without generating code.
// `native_lanes` is how many 32-bit elements the backend has in a register.
#ifndef KILN_ANALYSIS_TRACE_H_
#define KILN_ANALYSIS_TRACE_H_

#include <cstdint>
#include <vector>

#include "analysis/index_map.h"

namespace kiln {

// How a reducing op runs its inner loops.
struct InnerLoops {
  // InnerDims, with short trailing ones joined.
  Dims sizes;
  // Of the last loop. It is vectorised only where the op's own index is not.
  int lanes = 1;
};
InnerLoops PlanInnerLoops(const HloInstruction& op, const Index& index, int native_lanes);

struct Trace {
  struct Load {
    const HloInstruction* source;
    Affine offset;
    double count;  // More than 1 inside inner loops.
  };
  std::vector<Load> loads;
  Conditions conditions;
  double cycles = 0;
  // The number of ops in the code.
  int64_t size = 0;
  // The quotients in its offsets, conditions and iotas.
  int64_t quotients = 0;
};

// Traces `value` at `index` down to its fusion's parameters. It passes through none of `given`,
// whose value is taken to be at hand.
Trace TraceElement(const HloInstruction& value, const Index& index, AffineContext& context,
                   int native_lanes, const HloInstruction* given = nullptr);

// Every load that the element at `index` can make, with no loop vectorised.
std::vector<Trace::Load> LoadsAt(const HloInstruction& value, const Index& index,
                                 AffineContext& context);

}  // namespace kiln

#endif  // KILN_ANALYSIS_TRACE_H_
