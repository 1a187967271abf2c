// Where each array of a module lives. PlanMemory in kiln/compiler.h makes such a plan, and leaves
// the order in which the module runs in its computations' schedules.
#ifndef KILN_MEMORY_PLAN_H_
#define KILN_MEMORY_PLAN_H_

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "kiln/computation.h"
#include "kiln/literal.h"

namespace kiln {

// Of the arena and the weights, and of each array in them.
inline constexpr int64_t kBufferAlignment = 64;

// A range of bytes in one of the allocations that a call sees.
struct BufferSlice {
  enum class Space : uint8_t { kArgument, kResult, kArena, kConstant };
  Space space = Space::kArena;
  int64_t index = 0;  // Which argument, result or constant; 0 for the arena.
  int64_t offset = 0, size = 0;
  bool operator==(const BufferSlice&) const = default;
};

// To run a module is to run its entry's schedule. Fusions, custom calls and copies write their
// slices. A while, conditional or call runs its callees' schedules and moves no data itself.
// Every other instruction only names bytes that are already in place.
struct MemoryPlan {
  // A result that shares a parameter's buffer; both count leaves. The plan refers to the result
  // alone, so the argument is first copied there unless the caller passes one pointer for both.
  struct Alias {
    int64_t result = 0, argument = 0;
    bool must_alias = false;
  };

  // Bytes of the arena, or of a result that is not yet live, and the steps for which they are
  // taken. Steps count the kernels, calls and copies, and each computation's start and end, in
  // order.
  struct Temporary {
    BufferSlice slice;
    int64_t first_step = 0, last_step = 0;
    const HloInstruction* first_writer = nullptr;
  };

  // For each scheduled instruction, where each array leaf of its value is. An empty array is at
  // the start of the arena.
  std::unordered_map<const HloInstruction*, std::vector<BufferSlice>> slices;
  std::vector<Literal> constants;
  std::vector<Alias> aliases;
  int64_t arena_bytes = 0;

  // The rest explains the plan. The peak is the most bytes of the arena that are in use at once.
  int64_t peak_bytes = 0, peak_step = 0;
  std::vector<Temporary> temporaries;
  std::unordered_map<const HloInstruction*, std::string> copy_reasons;
};

// Such as "arena[64:128]" or "result1[0:16]".
std::string ToString(const BufferSlice& slice);

// The schedules and slices, as text for dumps and tests.
std::string ToString(const HloModule& module, const MemoryPlan& plan);

}  // namespace kiln

#endif  // KILN_MEMORY_PLAN_H_
