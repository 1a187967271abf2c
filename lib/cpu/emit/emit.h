// What all of the CPU's emitters build on.
#ifndef KILN_CPU_EMIT_EMIT_H_
#define KILN_CPU_EMIT_EMIT_H_

#include "codegen/generator.h"
#include "cpu/target.h"

namespace kiln::cpu {

using namespace codegen;

// All code in this folder is made for a cpu::Target.
inline const Machine& MachineOf(const Loops& loops) {
  return static_cast<const Target&>(loops.code().target()).machine;
}

}  // namespace kiln::cpu

#endif  // KILN_CPU_EMIT_EMIT_H_
