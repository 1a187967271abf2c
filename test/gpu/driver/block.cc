#include "gpu/driver/block.h"

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <numeric>

#include "absl/cleanup/cleanup.h"
#include "gpu/driver/error.h"

namespace kiln::stand_in {
namespace {

void SetCoordinates(uint64_t* slots, uint32_t index, const Extents& extents) {
  slots[0] = index % extents[0];
  slots[1] = index / extents[0] % extents[1];
  slots[2] = index / extents[0] / extents[1];
}

}  // namespace

std::mt19937_64& Random() {
  thread_local std::mt19937_64 random(Machine::Get().seed);
  return random;
}

Launch::Launch(const Kernel& kernel, Extents blocks, Extents threads, uint64_t shared_bytes,
               void* const* arguments)
    : kernel(kernel),
      blocks(blocks),
      threads(threads),
      shared_bytes(shared_bytes),
      local(kernel.local_bytes) {
  auto require = [&](bool holds, auto... otherwise) {
    if (!holds) Fail(Result::kInvalidValue, kernel.name, ": ", otherwise...);
  };
  uint64_t limit = kernel.max_threads ? Product(*kernel.max_threads) : kMaxThreads;
  require(Product(threads) > 0 && Product(threads) <= limit && threads[2] <= 64, "a block of ",
          Product(threads), " threads");
  require(threads == kernel.required_threads.value_or(threads), "the block differs from .reqntid");
  require(Product(blocks) > 0 && Product(blocks) <= INT32_MAX && (blocks[1] | blocks[2]) < 65536,
          "a grid of ", Product(blocks), " blocks");
  require(shared_bytes <= kernel.max_dynamic_shared_bytes, shared_bytes,
          " bytes of shared memory, but the function allows ", kernel.max_dynamic_shared_bytes);
  require(arguments || kernel.parameters.empty(), "no arguments");
  if (!local.empty()) Poison(local.data(), local.size());
  for (auto [offset, bytes] : kernel.parameters) std::memcpy(&local[offset], *arguments++, bytes);
}

void RunGrid(const Launch& launch, const Surroundings& surroundings) {
  // The caller may flush denormals.
  std::fenv_t environment;
  std::fegetenv(&environment);
  absl::Cleanup restore = [&] { std::fesetenv(&environment); };
  std::fesetenv(FE_DFL_ENV);

  static Order order;
  order.StartLaunch();
  Block block(launch, surroundings, order);
  uint64_t count = Product(launch.blocks), first = Random()() % count, stride = Random()() % count;
  while (std::gcd(stride, count) != 1) ++stride;
  for (uint64_t i = 0; i < count; ++i) block.Run((first + i * stride) % count);
}

uint8_t* Thread::Touch(Space space, uint64_t address, int bytes, Access access) {
  if (space == Space::kGeneric) {
    uint64_t window = address >> 32 << 32;
    space = window == kSharedWindow  ? Space::kShared
            : window == kLocalWindow ? Space::kLocal
                                     : Space::kGlobal;
    if (space != Space::kGlobal) address -= window;
  }
  const bool is_local = space == Space::kLocal || space == Space::kParam;
  try {
    if (address & (bytes - 1)) Fail(Result::kMisalignedAddress, "misaligned");
    if (is_local) {
      const Kernel& kernel = block->kernel();
      uint64_t offset = address - kLocalStart;
      if (offset < kernel.local_bytes && offset + bytes <= kernel.local_bytes) {
        return reinterpret_cast<uint8_t*>(slots + kernel.slots.size()) + offset;
      }
      Fail(Result::kIllegalAddress, "out of bounds");
    }
    Region* region =
        space == Space::kShared ? &block->shared_ : block->surroundings_.memory.Find(address);
    if (!region) Fail(Result::kIllegalAddress, "in no allocation");
    uint64_t offset = address - region->start;
    if (!region->Holds(address, bytes)) {
      Fail(Result::kIllegalAddress, "out of bounds, at ", int64_t(offset), " of ", region->bytes);
    }
    region->shadow.Touch(block->order_, index, access, offset, bytes);
    return region->At(address);
  } catch (const Error& error) {
    const char* name = is_local ? "local" : space == Space::kShared ? "shared" : "global";
    Fail(error.result, IsWrite(access) ? "write" : "read", " of ", bytes, " bytes at ", name, " 0x",
         absl::Hex(address), ": ", error.what());
  }
}

Block::Block(const Launch& launch, const Surroundings& surroundings, Order& order)
    : launch_(launch),
      surroundings_(surroundings),
      order_(order),
      shared_(kSharedStart, launch.kernel.static_shared_bytes + launch.shared_bytes, true),
      threads_(Product(launch.threads)),
      waiting_((size() + kWarpSize - 1) / kWarpSize),
      warps_(waiting_.size()) {
  std::iota(warps_.begin(), warps_.end(), 0);
  for (int i = 0; i < size(); ++i) threads_[i] = {.block = this, .index = i};
}

void Block::Run(uint64_t index) {
  index_ = index;
  order_.StartBlock();
  Poison(shared_.data.get(), shared_.bytes);
  ReleaseAll();
  while (!ready_.empty()) {
    Thread& thread = *ready_.back();
    ready_.pop_back();
    Resume(thread);
  }
  for (const Thread& thread : threads_) {
    if (thread.slots) {
      FailAt(thread, Result::kLaunchFailed, "waits for threads that never arrive");
    }
  }
}

void Block::Start(Thread& thread) {
  const std::vector<uint64_t>& initial = kernel().slots;
  if (spare_frames_.empty()) {
    spare_frames_.push_back(
        frames_.emplace_back(initial.size() + launch_.local.size() / 8 + 1).data());
  }
  uint64_t* slots = thread.slots = spare_frames_.back();
  spare_frames_.pop_back();
  std::ranges::copy(initial, slots);
  std::ranges::copy(launch_.local, reinterpret_cast<uint8_t*>(slots + initial.size()));
  SetCoordinates(slots + kThreadSlot, thread.index, launch_.threads);
  SetCoordinates(slots + kBlockSlot, index_, launch_.blocks);
  std::ranges::copy(launch_.threads, slots + kThreadsSlot);
  std::ranges::copy(launch_.blocks, slots + kBlocksSlot);
  slots[kLaneSlot] = thread.index % kWarpSize;
  slots[kWarpSlot] = thread.index / kWarpSize;
  slots[kDynamicSharedSlot] = launch_.shared_bytes;
}

void Block::Resume(Thread& thread) {
  const Step* step = thread.slots ? thread.step + 1 : kernel().steps.data();
  if (!thread.slots) Start(thread);
  uint64_t* slots = thread.slots;
  try {
    for (; step; step = step->run(*step, slots, thread)) thread.step = step;
  } catch (const Error& error) {
    FailAt(thread, error.result, error.what());
  }
}

const Step* Block::Exit(Thread& thread) {
  spare_frames_.push_back(std::exchange(thread.slots, nullptr));
  thread.copies.clear();
  return nullptr;
}

const Step* Block::Yield(Thread& thread) {
  if (++yields_ % 4096 == 0) surroundings_.poll();
  ready_.push_front(&thread);
  return nullptr;
}

const Step* Block::MeetInWarp(Thread& thread, Collective collective, uint32_t lanes, bool aligned) {
  int warp = thread.index / kWarpSize, lane = thread.index % kWarpSize;
  Require(lanes >> lane & 1, "the thread is not in its own mask", Result::kLaunchFailed);
  thread.awaited = collective;
  thread.awaited_lanes = lanes;
  waiting_[warp] |= 1u << lane;
  if ((waiting_[warp] & lanes) != lanes) return nullptr;
  Thread* first = &thread - lane;
  for (uint32_t left = lanes; left; left &= left - 1) {
    const Thread& other = first[std::countr_zero(left)];
    if (other.awaited != collective || other.awaited_lanes != lanes) return nullptr;
    if (aligned && other.step != thread.step) return nullptr;
  }
  collective(first, lanes);
  waiting_[warp] &= ~lanes;
  ReleaseWarp(warp, lanes);
  return nullptr;
}

const Step* Block::MeetInBlock(Thread& thread, Collective collective, bool aligned) {
  if (at_barrier_++ == 0) first_at_barrier_ = &thread;
  const Thread& first = *first_at_barrier_;
  if (first.step->run != thread.step->run || (aligned && first.step != thread.step) ||
      uint32_t(first.slots[first.step->slots[0]]) != uint32_t(thread[0])) {
    Fail(Result::kLaunchFailed, "thread ", first.index, " waits at another barrier, on line ",
         first.step->line);
  }
  if (at_barrier_ < size()) return nullptr;
  if (collective) collective(threads_.data(), 0);
  at_barrier_ = 0;
  order_.Barrier();
  ReleaseAll();
  return nullptr;
}

void Block::ReleaseWarp(int warp, uint32_t lanes) {
  uint32_t flips = Random()() % kWarpSize;
  for (uint32_t i = 0; i < kWarpSize; ++i) {
    int lane = i ^ flips, index = warp * kWarpSize + lane;
    if (lanes >> lane & 1 && index < size()) ready_.push_back(&threads_[index]);
  }
}

void Block::ReleaseAll() {
  std::ranges::shuffle(warps_, Random());
  for (int warp : warps_) ReleaseWarp(warp, ~0u);
}

void Block::FailAt(const Thread& thread, Result result, const std::string& message) const {
  Fail(result, kernel().name, ", PTX line ", thread.step->line, ", block ", index_, ", thread ",
       thread.index, ": ", message);
}

}  // namespace kiln::stand_in
