// Flattens a planned module into the tables that the runtime executes.
#ifndef KILN_OBJECT_THUNKS_H_
#define KILN_OBJECT_THUNKS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "kiln/signature.h"
#include "object/kernel.h"
#include "object/weights.h"
#include "runtime/device.h"

namespace kiln::object {

// A kiln_thunk whose pointers are yet to be linked.
struct Thunk {
  kiln_thunk_kind kind;
  uint32_t first_buffer = 0;
  int64_t count = 0;
  std::string symbol;
  WriteRecord attributes;
  std::vector<kiln_block> blocks;
  // For profiles. Control flow has none.
  ProgramStep step;
};

// The fields mean what they do in kiln_program or, if it needs CUDA, in kiln_device_program.
struct ThunkTable {
  std::vector<Thunk> thunks;
  kiln_block entry = {};
  std::vector<kiln_address> addresses;
  uint32_t caller_address_count = 0;
  int64_t arena_bytes = 0, caller_scratch_bytes = 0, worker_scratch_bytes = 0;
  int64_t most_tasks = 1;
  LinkNeeds needs;
  std::vector<DeviceImage> images;
  int architecture = 0;
};

// Adds the constants that the thunks read to `weights`.
ThunkTable BuildThunks(const HloModule& module, const MemoryPlan& plan,
                       const KernelLibrary& kernels, Weights& weights);

}  // namespace kiln::object

#endif  // KILN_OBJECT_THUNKS_H_
