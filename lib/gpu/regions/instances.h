// Finds out whether a loop is many independent loops side by side, as a vmap makes it.
#ifndef KILN_GPU_REGIONS_INSTANCES_H_
#define KILN_GPU_REGIONS_INSTANCES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "gpu/box.h"
#include "kiln/memory_plan.h"

namespace kiln::gpu {

using Instructions = std::vector<const HloInstruction*>;

inline bool Computes(const HloInstruction* op) {
  return op->is(Opcode::kFusion) || op->is(Opcode::kCopy);
}

// `ops`, and all that runs in their loops and branches.
Instructions WithCallees(const Instructions& ops);

// Such as "%add.3 (model.py:12)".
std::string NameAndSource(const HloInstruction& op);

// What one instance has of an array. The instances take turns in runs of so many bytes; with none,
// each has the whole.
struct Part {
  BufferSlice slice;
  int64_t run_bytes = 0;

  auto Key() const {
    return std::tie(slice.space, slice.index, slice.offset, slice.size, run_bytes);
  }
  bool operator==(const Part&) const = default;
  bool operator<(const Part& other) const { return Key() < other.Key(); }
};

// A fusion, a copy, or the choice of a loop or a branch.
struct InstanceStep {
  // For each operand and each array of the result.
  std::vector<Part> reads, writes;
  // The dimension of a fusion's FilledValue that the instances share out, if any.
  std::optional<int64_t> dim;
  // It asks whether any instance has another trip, and each may answer for itself.
  bool asks_any = false;
};

struct Instances {
  int64_t count = 1;
  std::map<const HloInstruction*, InstanceStep> steps;
  // Of a loop: the leaves of its state that it changes, by their numbers.
  std::map<int64_t, Part> state;
};

// The steps of `ops`, if none of `count` instances reads what another writes. What they all compute
// alike, such as a counter, each computes for itself. The error names the step that rules it out.
// Requires: several instances are of one loop.
absl::StatusOr<Instances> FindInstances(const Instructions& ops, const MemoryPlan& plan,
                                        int64_t count);

// An instance's part of a fusion's FilledValue.
Box BoxOf(const HloInstruction& fusion, std::optional<int64_t> dim, int64_t count,
          const Affine& instance);

// The offset in an array of element `i` of an instance's part.
inline Affine OffsetOfOwn(const Affine& i, const Affine& instance, int64_t count, int64_t run) {
  return i / run * (run * count) + instance * run + i % run;
}

}  // namespace kiln::gpu

#endif  // KILN_GPU_REGIONS_INSTANCES_H_
