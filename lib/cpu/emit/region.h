// A loop of small kernels as one function.
#ifndef KILN_CPU_EMIT_REGION_H_
#define KILN_CPU_EMIT_REGION_H_

#include <cstdint>
#include <string>
#include <vector>

#include "buffers/memory_plan.h"
#include "cpu/code/code.h"
#include "cpu/kernels.h"

namespace kiln::cpu {

// Whether `op` is a loop whose kernels are too small for threads, and few enough to compile as one.
bool IsRegion(const HloInstruction& op);

// The checks in a region. It leaves them a record with kCheckSlotBytes for each of their operands,
// in which all hold but the first that failed, if any. That one ends every loop in the region.
std::vector<const HloInstruction*> ChecksIn(const HloInstruction& loop);
inline constexpr int64_t kCheckSlotBytes = 8;

// Adds the function that stands in for the loop's body: it runs the body, and then again while the
// condition holds. Small arrays live in its own variables, which mostly become registers. Its table
// has the kernel's `buffers` and then the context's cancel flag, which ends every loop in it, and
// the record of its checks.
Kernel EmitRegion(Code& code, const HloInstruction& loop, const MemoryPlan& plan,
                  const std::string& symbol);

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_REGION_H_
