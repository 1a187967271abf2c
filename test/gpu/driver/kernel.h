// A kernel in the form that is run: a list of steps on a flat file of slots.
#ifndef KILN_TEST_GPU_DRIVER_KERNEL_H_
#define KILN_TEST_GPU_DRIVER_KERNEL_H_

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "gpu/driver/parser.h"
#include "gpu/driver/races.h"

namespace kiln::stand_in {

// The index of a register, a constant or a temporary. A value lies in the low bits of its slot.
using Slot = uint32_t;

// The first slots. Those of a vector are x, y and z.
enum : Slot {
  kThreadSlot = 0,
  kThreadsSlot = 3,
  kBlockSlot = 6,
  kBlocksSlot = 9,
  kLaneSlot = 12,
  kWarpSlot,
  kDynamicSharedSlot,
  kCarrySlot,
  kSinkSlot,
  kFixedSlots
};

template <typename T>
T FromSlot(uint64_t bits) {
  if constexpr (std::is_same_v<T, float>) return std::bit_cast<float>(uint32_t(bits));
  if constexpr (std::is_same_v<T, double>) return std::bit_cast<double>(bits);
  if constexpr (std::is_same_v<T, bool>) return bits & 1;
  return static_cast<T>(bits);
}

// Signed integers are sign-extended.
template <typename T>
uint64_t ToSlot(T value) {
  if constexpr (std::is_same_v<T, float>) return std::bit_cast<uint32_t>(value);
  if constexpr (std::is_same_v<T, double>) return std::bit_cast<uint64_t>(value);
  return static_cast<uint64_t>(value);
}

struct Thread;

// An instruction of PTX becomes one or more of these.
struct Step {
  // Returns the next step, or null if the thread stops.
  using Run = const Step* (*)(const Step& step, uint64_t* slots, Thread& thread);
  Run run = nullptr;
  std::array<Slot, 6> slots = {};
  // From an address, or to the step that a branch takes, or into the kernel's `lists`.
  int64_t offset = 0;
  int line = 0;
  Space space = Space::kGeneric;
  Access access = Access::kRead;
};

struct Kernel {
  // Parameters live in each thread's local memory.
  struct Parameter {
    uint64_t offset, bytes;
  };

  std::string name;
  std::vector<Parameter> parameters;
  std::optional<Extents> required_threads, max_threads;
  std::vector<Step> steps;
  std::vector<Slot> lists;      // Operands that are too many for a step.
  std::vector<uint64_t> slots;  // As a thread starts.
  uint64_t local_bytes = 0, static_shared_bytes = 0;
  uint64_t max_dynamic_shared_bytes = 0;
};

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_KERNEL_H_
