// Allocating, copying and filling, with the weakest promises of "API synchronization behavior".
#include <cstring>

#include "gpu/driver/api/streams.h"

namespace kiln::stand_in {
namespace {

// Valid until the work runs, since freeing waits for all work.
uint8_t* OnDevice(uint64_t address, size_t bytes) {
  Memory& memory = CurrentContext().memory;
  return bytes == 0 ? nullptr : memory.Resolve(address, bytes);
}

// Returns whether it is pinned.
bool CheckHost(const void* pointer, size_t bytes) {
  auto address = reinterpret_cast<uint64_t>(pointer);
  Require(bytes == 0 || (address != 0 && !Memory::IsOnDevice(address)), "not the host's memory");
  return CurrentContext().memory.Find(address) && OnDevice(address, bytes);
}

void Copy(void* to, const void* from, size_t bytes, Stream* stream) {
  if (bytes > 0) Enqueue(stream, {[=] { std::memcpy(to, from, bytes); }});
}

void Download(void* to, uint64_t address, size_t bytes, Stream* stream) {
  CheckHost(to, bytes);
  Copy(to, OnDevice(address, bytes), bytes, stream);
}

Memory& IdleMemory() {
  FinishAll(CurrentContext());
  return CurrentContext().memory;
}

}  // namespace

KILN_EXPORT cuMemGetInfo_v2(size_t* free, size_t* total) {
  return Call(__func__, [&] {
    Output(free) = CurrentContext().memory.FreeBytes();
    Output(total) = Machine::Get().memory_bytes;
  });
}

KILN_EXPORT cuMemAlloc_v2(uint64_t* out, size_t bytes) {
  return Call(__func__, [&] { Output(out) = CurrentContext().memory.Allocate(bytes); });
}

KILN_EXPORT cuMemFree_v2(uint64_t address) {
  return Call(__func__, [&] { IdleMemory().Free(address); });
}

KILN_EXPORT cuMemAllocHost_v2(void** out, size_t bytes) {
  return Call(__func__, [&] { Output(out) = CurrentContext().memory.AllocatePinned(bytes); });
}

KILN_EXPORT cuMemFreeHost(void* pointer) {
  return Call(__func__, [&] { IdleMemory().FreePinned(pointer); });
}

// It only "might" stage pageable memory before it returns, so that too is read when the copy runs.
KILN_EXPORT cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t bytes, Stream* stream) {
  return Call(__func__, [&] {
    CheckHost(from, bytes);
    Copy(OnDevice(to, bytes), from, bytes, stream);
  });
}

// From pageable memory, it may return before the bytes have arrived.
KILN_EXPORT cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t bytes) {
  return Call(__func__, [&] {
    Synchronize(nullptr);
    const bool is_pinned = CheckHost(from, bytes);
    auto* first = static_cast<const uint8_t*>(from);
    Enqueue(nullptr, {[start = OnDevice(to, bytes), staged = std::vector(first, first + bytes)] {
              std::ranges::copy(staged, start);
            }});
    if (is_pinned) Synchronize(nullptr);
  });
}

KILN_EXPORT cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes, Stream* stream) {
  return Call(__func__, [&] { Download(to, from, bytes, stream); });
}

KILN_EXPORT cuMemcpyDtoH_v2(void* to, uint64_t from, size_t bytes) {
  return Call(__func__, [&] {
    Download(to, from, bytes, nullptr);
    Synchronize(nullptr);
  });
}

KILN_EXPORT cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, Stream* stream) {
  return Call(__func__, [&] {
    Require(to - from >= bytes && from - to >= bytes, "the source and the destination overlap");
    Copy(OnDevice(to, bytes), OnDevice(from, bytes), bytes, stream);
  });
}

KILN_EXPORT cuMemsetD8Async(uint64_t address, uint8_t value, size_t bytes, Stream* stream) {
  return Call(__func__, [&] {
    Enqueue(stream, {[=, to = OnDevice(address, bytes)] { std::fill_n(to, bytes, value); }});
  });
}

}  // namespace kiln::stand_in
