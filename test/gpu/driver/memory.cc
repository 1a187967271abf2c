#include "gpu/driver/memory.h"

#include <algorithm>
#include <cstring>

#include "gpu/driver/error.h"

namespace kiln::stand_in {

void Poison(uint8_t* data, uint64_t bytes) {
  uint64_t whole = bytes - bytes % sizeof kPoison;
  for (uint64_t i = 0; i < whole; i += sizeof kPoison) std::memcpy(data + i, &kPoison, 8);
  std::memcpy(data + whole, &kPoison, bytes - whole);
}

Region::Region(uint64_t start, uint64_t bytes, bool is_shared)
    : start(start),
      bytes(bytes),
      data(static_cast<uint8_t*>(std::aligned_alloc(256, (bytes / 256 + 1) * 256)), std::free),
      shadow(bytes, is_shared) {
  if (!data) Fail(Result::kOutOfMemory);
  Poison(data.get(), bytes);
}

uint64_t Memory::Allocate(uint64_t bytes) {
  Require(bytes > 0, "an allocation of no bytes");
  if (bytes > FreeBytes()) Fail(Result::kOutOfMemory);
  // Addresses come round again late, and differ between contexts, so that a stale one faults.
  static uint64_t next = 0;
  for (uint64_t tries = 0; tries < kMaxAllocations; ++tries) {
    uint64_t index = next++ % kMaxAllocations;
    if (regions_[index]) continue;
    // Aligned to 256 bytes, as the driver promises, and no further.
    regions_[index] = std::make_unique<Region>(kGlobalStart + (index << kStrideBits) + 256, bytes);
    used_bytes_ += bytes;
    return regions_[index]->start;
  }
  Fail(Result::kOutOfMemory, "the stand-in has too many allocations");
}

void* Memory::AllocatePinned(uint64_t bytes) {
  auto place = std::ranges::find(pinned_, std::unique_ptr<Region>());
  Require(place != pinned_.end(), "the stand-in has too many allocations", Result::kOutOfMemory);
  auto region = std::make_unique<Region>(0, bytes);
  region->start = reinterpret_cast<uint64_t>(region->data.get());
  *place = std::move(region);
  return (*place)->data.get();
}

void Memory::Free(uint64_t address) {
  Region* region = Find(address);
  Require(IsOnDevice(address) && region && region->start == address, "not an allocation");
  used_bytes_ -= region->bytes;
  regions_[(address - kGlobalStart) >> kStrideBits].reset();
}

void Memory::FreePinned(void* pointer) {
  auto place =
      std::ranges::find_if(pinned_, [&](auto& r) { return r && r->data.get() == pointer; });
  Require(place != pinned_.end(), "not an allocation");
  place->reset();
}

Region* Memory::FindPinned(uint64_t address) const {
  auto place = std::ranges::find_if(pinned_, [&](auto& r) { return r && r->Holds(address, 1); });
  return place == pinned_.end() ? nullptr : place->get();
}

uint8_t* Memory::Resolve(uint64_t address, uint64_t bytes) const {
  Region* region = Find(address);
  if (!region || !region->Holds(address, bytes)) {
    Fail(Result::kInvalidValue, bytes, " bytes at 0x", absl::Hex(address), " are in no allocation");
  }
  return region->At(address);
}

}  // namespace kiln::stand_in
