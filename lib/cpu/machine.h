// What the CPU's passes and emitters know of a processor.
#ifndef KILN_CPU_MACHINE_H_
#define KILN_CPU_MACHINE_H_

#include <cstdint>

namespace kiln::cpu {

// Packed weights come in panels of this width, on every machine.
inline constexpr int64_t kCacheLineBytes = 64;

struct Machine {
  int64_t vector_bytes = 32;
  int64_t vector_registers = 16;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  // Whether one instruction adds four products of bytes, or two of bf16, into each 32-bit lane.
  bool multiplies_bytes = false, multiplies_bf16 = false;
  // Whether one side of those bytes is signed and the other not, or both are alike.
  bool mixes_signs = true;
  // The same for two products of s16.
  bool multiplies_words = true;
};

// The lanes of one register of 32-bit elements: the unit that loops are vectorised in.
inline int NativeLanes(const Machine& machine) {
  return static_cast<int>(machine.vector_bytes / 4);
}

}  // namespace kiln::cpu

#endif  // KILN_CPU_MACHINE_H_
