// The kernels and launches that stand for one fusion or region.
#ifndef KILN_GPU_EMIT_LAUNCHES_H_
#define KILN_GPU_EMIT_LAUNCHES_H_

#include <functional>
#include <string>
#include <vector>

#include "gpu/emit/team.h"
#include "object/kernel.h"

namespace kiln::gpu {

// An array in global memory that lasts for these launches, aligned to kWidestBytes.
struct Scratch {
  ElementType type;
  int64_t offset;
};

// What the address of a slice is a multiple of, up to kWidestBytes.
int64_t AlignmentOf(const BufferSlice& slice);

class Launches {
 public:
  // `buffers` are a fusion's operands and then its results, and each team is bound to them. Without
  // a fusion, they are any.
  Launches(Code& code, std::string symbol, std::vector<BufferSlice> buffers,
           const HloInstruction* fusion);

  using Body = std::function<void(Team&)>;
  // Emits a kernel, which may be launched any number of times.
  object::Launch Kernel(int threads, const Body& body, Team::Kind kind = Team::Kind::kGrid);
  // A launch sees the stores of those before it.
  void Launch(object::Launch kernel, int64_t argument = 0);
  void Launch(int threads, const Body& body) { Launch(Kernel(threads, body)); }
  Scratch Reserve(ElementType type, int64_t count);

  // These are for a kernel's body. The argument is a kS64.
  Value argument() const { return argument_; }
  Array ArrayAt(int64_t buffer, ElementType type) const;
  Buffer BufferOf(const Scratch& scratch) const;
  Value IsCancelled() const;

  object::DeviceWork Finish() && { return std::move(work_); }

 private:
  Value Entry(int64_t entry, int64_t alignment) const;

  Code& code_;
  std::string symbol_;
  const HloInstruction* fusion_;
  object::DeviceWork work_;
  int64_t kernel_count_ = 0;
  Value table_, argument_;
};

}  // namespace kiln::gpu

#endif  // KILN_GPU_EMIT_LAUNCHES_H_
