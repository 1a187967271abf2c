// The device's memory, whose addresses mean nothing to the host.
#ifndef KILN_TEST_GPU_DRIVER_MEMORY_H_
#define KILN_TEST_GPU_DRIVER_MEMORY_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "gpu/driver/races.h"

namespace kiln::stand_in {

// What memory and registers hold at first: a NaN in every float type, and far from any index.
inline constexpr uint64_t kPoison = 0xFFF5FFF5FFF5FFF5;
void Poison(uint8_t* data, uint64_t bytes);

// Where each space starts. They differ, so an address that is used in the wrong one faults.
inline constexpr uint64_t kSharedStart = 1 << 10, kLocalStart = 1 << 24;
inline constexpr uint64_t kGlobalStart = uint64_t{1} << 54;
// What cvta adds to make a generic address. Each window spans 32 bits.
inline constexpr uint64_t kSharedWindow = uint64_t{1} << 53, kLocalWindow = uint64_t{1} << 52;

// A range of addresses and the bytes behind it.
struct Region {
  Region(uint64_t start, uint64_t bytes, bool is_shared = false);
  bool Holds(uint64_t address, uint64_t size) const {
    return address - start <= bytes && size <= bytes - (address - start);
  }
  uint8_t* At(uint64_t address) const { return data.get() + (address - start); }

  uint64_t start, bytes;
  std::unique_ptr<uint8_t[], void (*)(void*)> data;
  Shadow shadow;
};

// The allocations of one context. The host has those that are pinned at the same address.
class Memory {
 public:
  uint64_t Allocate(uint64_t bytes);
  void* AllocatePinned(uint64_t bytes);
  void Free(uint64_t address);
  void FreePinned(void* pointer);
  uint64_t FreeBytes() const { return Machine::Get().memory_bytes - used_bytes_; }

  static bool IsOnDevice(uint64_t address) { return address >= kGlobalStart; }

  // The allocation that an address is in or beyond, if any.
  Region* Find(uint64_t address) const {
    uint64_t index = (address - kGlobalStart) >> kStrideBits;
    return index < kMaxAllocations ? regions_[index].get() : FindPinned(address);
  }

  // For a copy or a fill, which must stay within one allocation.
  uint8_t* Resolve(uint64_t address, uint64_t bytes) const;

 private:
  static constexpr int kStrideBits = 36;
  static constexpr uint64_t kMaxAllocations = 1 << 14, kMaxPinned = 1 << 10;
  Region* FindPinned(uint64_t address) const;

  // They never move, because a kernel reads them while other threads allocate.
  std::array<std::unique_ptr<Region>, kMaxAllocations> regions_;
  std::array<std::unique_ptr<Region>, kMaxPinned> pinned_;
  uint64_t used_bytes_ = 0;
};

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_MEMORY_H_
