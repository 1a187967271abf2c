// The threads that do a fusion's work together, as its emitter sees them.
#ifndef KILN_GPU_EMIT_TEAM_H_
#define KILN_GPU_EMIT_TEAM_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "codegen/code/primitives.h"
#include "codegen/generator.h"
#include "gpu/thresholds.h"

namespace kiln::gpu {

using codegen::Buffer, codegen::Code, codegen::Loops, codegen::Scalar, codegen::Value,
    codegen::Values;
namespace nvptx = codegen::nvptx;

// An operand or a result.
struct Array {
  Buffer buffer;
  // What its address is a multiple of.
  int64_t alignment = 1;
  // The buffer may hold only one of several instances, which take turns in runs of `run` elements.
  int64_t instances = 1, run = 1;

  Affine Place(const Affine& offset) const {
    return instances == 1 ? offset : offset / (run * instances) * run + offset % run;
  }
  // As in Loops. Neighbouring lanes are moved in the widest pieces that are aligned.
  Value LoadBits(Loops& loops, const Affine& offset) const;
  void StoreBits(Loops& loops, const Affine& offset, Value bits) const;
};

// Evaluates one element at a time, in one thread.
class Generator final : public codegen::Generator {
 public:
  Generator(Loops& loops, const std::vector<Array>& operands);

  // From now on `op` has these values, wherever it is asked for and has not been evaluated yet.
  void Know(const HloInstruction& op, Values values) { known_[&op] = std::move(values); }
  void Forget(const HloInstruction& op) { known_.erase(&op); }

  int64_t UnrolledSteps(const HloInstruction&, const Index&) const override {
    return kShortReduction;
  }

 private:
  Values Compute(const HloInstruction& op, const Index& index) override;

  std::vector<Array> operands_;
  std::map<const HloInstruction*, Values> known_;
};

// The size of block for so many threads: a power of two, from a warp up to kBlockThreads.
int BlockFor(int64_t threads);

class Team {
 public:
  // A team is all the blocks of a launch or, in a region, one block or one thread.
  enum class Kind : uint8_t { kGrid, kBlock, kThread };
  // `threads` is the size of a block: a multiple of kWarpLanes, unless each is alone.
  Team(Code& code, Kind kind, int threads);

  Kind kind() const { return kind_; }
  Code& code() const { return loops_.code(); }
  Loops& loops() { return loops_; }
  // Of one block, or 1 and 0 if a thread is alone.
  int threads() const { return threads_; }
  const Affine& thread() const { return thread_; }

  // Starts on a fusion.
  void Bind(std::vector<Array> operands, std::vector<Array> results);
  Generator& generator() { return *generator_; }
  const std::vector<Array>& operands() const { return operands_; }
  const std::vector<Array>& results() const { return results_; }
  // As in Loops, with offsets into the whole array.
  Value Load(const Array& array, const Affine& offset);
  void Store(const Array& array, const Affine& offset, Value value);

  using Body = std::function<void(const Affine&)>;
  // Around all else in a region's kernel: gives each of so many instances a team.
  void ForInstances(int64_t count, const Body& body);
  // Each piece goes to a block, whose threads all run the body. In a grid this decides the number
  // of blocks, so calls must agree in it. Otherwise a barrier must end a body that uses shared
  // memory.
  void ForBlocks(int64_t count, const Body& body);
  // Each goes to one thread of the team, and neighbours to neighbours. The body may have no
  // barrier.
  void ForThreads(int64_t count, const Body& body);
  // The same among the threads of one block.
  void ForThreadsOfBlock(int64_t count, const Body& body);
  // The threads of a block wait for each other, and then see each other's stores.
  void Sync();

  // Memory that a block shares, aligned to kWidestBytes. Its contents start undefined.
  Buffer Shared(ElementType type, int64_t count);
  // Runs `body`, and takes back the shared memory that it asked for.
  void Borrowing(const std::function<void()>& body);

  // What the launch needs.
  int64_t blocks() const { return blocks_; }
  int64_t shared_bytes() const { return most_shared_bytes_; }

 private:
  // The body for `i`, unless that is `count` or more.
  void IfBelow(const Affine& i, int64_t count, const Body& body);

  Loops loops_;
  Kind kind_;
  int block_threads_, threads_;
  Affine thread_;
  std::vector<Array> operands_, results_;
  std::optional<Generator> generator_;
  int64_t blocks_ = 1, shared_bytes_ = 0, most_shared_bytes_ = 0;
};

}  // namespace kiln::gpu

#endif  // KILN_GPU_EMIT_TEAM_H_
