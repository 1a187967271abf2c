// Rough costs, in cycles of one core, that fusion and loop planning compare. `native_lanes` is how
// many 32-bit elements a register holds.
#ifndef KILN_CPU_COST_H_
#define KILN_CPU_COST_H_

#include <cstdint>
#include <vector>

#include "analysis/index_map.h"

namespace kiln::cpu {

// The arithmetic for one register of results; for a reducing op, for one step of its inner loops.
double OpCycles(const HloInstruction& instruction);
// One load or store of all the lanes of `offset`, from a near cache.
double AccessCycles(const Affine& offset, int native_lanes);

// How many tasks work of this size should become: 1 if sharing it costs more than it saves, and
// otherwise a power of two. It depends on no thread count, and so neither do results.
int64_t TasksFor(double cycles);

// One vector of a fused expression, followed down to its loads without generating code.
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

}  // namespace kiln::cpu

#endif  // KILN_CPU_COST_H_
