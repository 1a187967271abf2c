// What all of the CPU's emitters build on.
#ifndef KILN_CPU_EMIT_EMIT_H_
#define KILN_CPU_EMIT_EMIT_H_

#include "codegen/generator.h"
#include "cpu/cost.h"
#include "cpu/target.h"
#include "cpu/thresholds.h"

namespace kiln::cpu {

using namespace codegen;

// All code in this folder is made for a cpu::Target.
inline const Machine& MachineOf(const Loops& loops) {
  return static_cast<const Target&>(loops.code().target()).machine;
}

// The element generator, with what its code costs on a CPU.
class Generator : public codegen::Generator {
 public:
  using codegen::Generator::Generator;

  Trace TraceAt(const HloInstruction& op, const Index& index) const {
    return TraceElement(op, index, loops().context(), loops().native_lanes(), given_.first);
  }
  int64_t UnrolledSteps(const HloInstruction& op, const Index& index) const override {
    return std::min(kUnrolledSize / std::max<int64_t>(TraceAt(op, index).size, 1),
                    kMostUnrolledSteps);
  }
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_EMIT_H_
