// Fusions that differ only in where their slices and updates lie, as the steps of an unrolled loop
// do, can run one kernel on buffers that start at different places.
#ifndef KILN_CPU_KERNEL_FORM_H_
#define KILN_CPU_KERNEL_FORM_H_

#include <utility>
#include <vector>

#include "kiln/instruction.h"

namespace kiln::cpu {

// For each operand of a fusion, and then each array of its result, a number of bytes at the start
// that its kernel does not touch.
Dims SkippedBytes(const HloInstruction& fusion);

// Those that a kernel's code depends on.
FusionAttrs CodeAttrs(FusionAttrs attrs);

// All that decides a fusion's code, once those bytes are left out.
class KernelForm {
 public:
  explicit KernelForm(const HloInstruction& fusion);

  bool operator==(const KernelForm&) const = default;
  template <typename State>
  friend State AbslHashValue(State state, const KernelForm& form) {
    return State::combine(std::move(state), form.numbers_);
  }

 private:
  class Describer;

  Dims numbers_;
  std::vector<Attrs> attrs_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_KERNEL_FORM_H_
