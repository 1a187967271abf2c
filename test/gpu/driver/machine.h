// The machine that the stand-in pretends to be, as the environment describes it.
#ifndef KILN_TEST_GPU_DRIVER_MACHINE_H_
#define KILN_TEST_GPU_DRIVER_MACHINE_H_

#include <cstdint>
#include <cstdlib>

namespace kiln::stand_in {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxThreads = 1024;
inline constexpr uint64_t kDefaultSharedBytes = 48 << 10;

struct Machine {
  static const Machine& Get() {
    static const Machine machine;
    return machine;
  }

  // What a block can have once its function opts in.
  uint64_t MaxSharedBytes() const {
    if (architecture < 80) return 64 << 10;
    if (architecture == 80 || architecture == 87) return 163 << 10;
    return architecture >= 90 && architecture < 120 ? 227 << 10 : 99 << 10;
  }

  // The newest that the driver compiles, as 84 for 8.4. CUDA 12.6 to 12.9 are one behind.
  int PtxVersion() const {
    int major = version / 1000, minor = version % 1000 / 10;
    return (major - 4) * 10 + minor - (major == 12 && minor >= 6);
  }

  int version = Setting("KILN_STAND_IN_VERSION", 13000);
  int architecture = Setting("KILN_STAND_IN_ARCHITECTURE", 80);
  int devices = Setting("KILN_STAND_IN_DEVICES", 1);
  uint64_t memory_bytes = Setting("KILN_STAND_IN_MEMORY", uint64_t{4} << 30);
  uint64_t seed = Setting("KILN_STAND_IN_SEED", 1);

 private:
  static uint64_t Setting(const char* name, uint64_t otherwise) {
    const char* text = std::getenv(name);
    return text ? std::strtoull(text, nullptr, 10) : otherwise;
  }
};

}  // namespace kiln::stand_in

#endif  // KILN_TEST_GPU_DRIVER_MACHINE_H_
