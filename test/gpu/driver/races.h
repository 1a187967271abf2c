// Finds data races by shadow memory, whichever order the threads happen to run in.
#ifndef KILN_TEST_GPU_DRIVER_RACES_H_
#define KILN_TEST_GPU_DRIVER_RACES_H_

#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "gpu/driver/machine.h"

namespace kiln::stand_in {

// Atomic and volatile accesses are strong, and do not race with each other. ld.global.nc is an
// invariant read, which races with any write of its launch.
enum class Access : uint8_t { kRead, kWrite, kInvariantRead, kStrongRead, kStrongWrite };
constexpr bool IsWrite(Access a) { return a == Access::kWrite || a == Access::kStrongWrite; }
constexpr bool IsStrong(Access a) { return a >= Access::kStrongRead; }

// The reads of a byte, or its writes, that nothing has ordered yet: the time of the latest, and the
// range of threads that made them.
struct Accessors {
  uint32_t time;
  uint16_t first, last : 14, invariant : 1, split : 1;
};

// What happens before what. Blocks run one after another, and each launch, block and barrier takes
// a new time, so comparing times tells what lies between two accesses.
class Order {
 public:
  void StartLaunch() { launch_ = Tick(); }
  void StartBlock() { block_ = barrier_ = Tick(); }
  void Barrier() { barrier_ = Tick(); }
  void WarpBarrier(int warp, uint32_t lanes);

  bool Precedes(const Accessors& earlier, int thread) const {
    if (earlier.time < barrier_) return earlier.time < launch_ || earlier.time >= block_;
    int apart = (earlier.first ^ thread) | (earlier.last ^ thread);
    return apart == 0 || (apart < kWarpSize && PrecedesInWarp(earlier, thread));
  }

  uint32_t now() const { return now_; }
  uint32_t launch() const { return launch_; }
  uint32_t block() const { return block_; }

 private:
  uint32_t Tick();
  bool PrecedesInWarp(const Accessors& earlier, int thread) const;

  uint32_t now_ = 0, launch_ = 0, block_ = 0, barrier_ = 0;
  // For each thread, the time up to which it has seen what each lane of its warp did.
  std::array<std::array<uint32_t, kWarpSize>, kMaxThreads> seen_ = {};
};

// The accessors of each byte of one piece of memory.
class Shadow {
 public:
  // Shared memory is new for each block.
  Shadow(uint64_t bytes, bool is_shared) : words_((bytes + 3) / 4), is_shared_(is_shared) {}

  // Records an aligned access, and fails if it races.
  void Touch(const Order& order, int thread, Access access, uint64_t offset, int bytes);

 private:
  struct Cell {
    Accessors writes, reads;
  };
  // A cell for each word. That of a word whose bytes were touched apart is marked as split, and
  // has the index of four cells in place of the time of its reads.
  struct Layer {
    uint32_t since = 0;
    std::unique_ptr<Cell[], void (*)(void*)> words = {nullptr, std::free};
    std::vector<std::array<Cell, 4>> bytes;
  };
  void Restart(Layer& layer, uint32_t since);
  static Cell* Split(Layer& layer, Cell& word);
  template <Access kAccess>
  void Touch(const Order& order, int thread, uint64_t offset, int bytes);
  template <typename Visit>
  void ForEachCell(Layer& layer, uint64_t offset, int bytes, Visit visit);

  uint64_t words_;
  bool is_shared_;
  Layer plain_, strong_;
};

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_RACES_H_
