// Runs a grid: one block at a time, and in it one thread at a time until that has to wait.
#ifndef KILN_TEST_GPU_DRIVER_BLOCK_H_
#define KILN_TEST_GPU_DRIVER_BLOCK_H_

#include <deque>
#include <functional>
#include <random>
#include <vector>

#include "gpu/driver/error.h"
#include "gpu/driver/kernel.h"
#include "gpu/driver/memory.h"

namespace kiln::stand_in {

struct Launch {
  // Checks the limits, and copies the arguments.
  Launch(const Kernel& kernel, Extents blocks, Extents threads, uint64_t shared_bytes,
         void* const* arguments);

  const Kernel& kernel;
  Extents blocks, threads;
  uint64_t shared_bytes;
  std::vector<uint8_t> local;  // As a thread starts.
};

// What a running kernel can reach.
struct Surroundings {
  Memory& memory;
  // Called now and then while a kernel reads volatile memory, which another stream may write.
  std::function<void()> poll;
  // Empty outside a graph.
  std::function<void(uint64_t handle, uint32_t value)> set_conditional;
};

// Fails at the first fault, and says where. Only one may run at a time.
void RunGrid(const Launch& launch, const Surroundings& surroundings);

class Block;

// What threads do together once all have arrived. It gets the first thread of the warp, and the
// lanes that take part, or the first of the block.
using Collective = void (*)(Thread* threads, uint32_t lanes);

struct Thread {
  // A cp.async that has not landed.
  struct Copy {
    uint64_t address, group;
    int bytes;
    uint8_t data[16];
  };

  uint64_t& operator[](int operand) { return slots[step->slots[operand]]; }

  // Checks an access, and returns its bytes.
  uint8_t* Touch(Space space, uint64_t address, int bytes, Access access);

  Block* block = nullptr;
  int index = 0;
  uint64_t* slots = nullptr;   // Null before it starts and after it exits. Local memory follows.
  const Step* step = nullptr;  // The one that it runs, or has stopped at.
  Collective awaited = nullptr;
  uint32_t awaited_lanes = 0;
  std::vector<Copy> copies;
  uint64_t committed_groups = 0;
};

// Goes on by a tail call, which a processor predicts much better than the one call in a loop. Only
// for the next step, so that the depth is bounded even where it is compiled as a call.
inline const Step* Continue(const Step& step, uint64_t* slots, Thread& thread) {
  thread.step = &step + 1;
  return thread.step->run(*thread.step, slots, thread);
}

class Block {
 public:
  Block(const Launch& launch, const Surroundings& surroundings, Order& order);
  void Run(uint64_t index);

  // Each stops the thread, and returns null for its step to return. All that meet at an aligned
  // step must be at the same one. A barrier's first operand is its number.
  const Step* Exit(Thread& thread);
  const Step* Yield(Thread& thread);
  const Step* MeetInWarp(Thread& thread, Collective, uint32_t lanes, bool aligned);
  const Step* MeetInBlock(Thread& thread, Collective, bool aligned);

  const Kernel& kernel() const { return launch_.kernel; }
  const Surroundings& surroundings() const { return surroundings_; }
  Order& order() { return order_; }
  int size() const { return threads_.size(); }

 private:
  friend Thread;
  void Start(Thread& thread);
  void Resume(Thread& thread);
  void ReleaseWarp(int warp, uint32_t lanes);
  void ReleaseAll();
  [[noreturn]] void FailAt(const Thread& thread, Result result, const std::string& message) const;

  const Launch& launch_;
  const Surroundings& surroundings_;
  Order& order_;
  Region shared_;
  uint64_t index_ = 0, yields_ = 0;
  std::vector<Thread> threads_;
  std::deque<Thread*> ready_;      // The last runs next.
  std::vector<uint32_t> waiting_;  // The lanes of each warp that wait for others of it.
  std::vector<int> warps_;         // In the order in which they are released.
  int at_barrier_ = 0;
  const Thread* first_at_barrier_ = nullptr;
  std::vector<std::vector<uint64_t>> frames_;
  std::vector<uint64_t*> spare_frames_;
};

// Seeded by the environment.
std::mt19937_64& Random();

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_BLOCK_H_
