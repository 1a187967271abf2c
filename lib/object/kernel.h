// What a backend hands over: a function for each instruction that computes.
#ifndef KILN_OBJECT_KERNEL_H_
#define KILN_OBJECT_KERNEL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kiln/memory_plan.h"
#include "object/data_object.h"
#include "object/libraries.h"

namespace kiln::object {

// Adds a record, with all that it points to, and returns its position.
using WriteRecord = std::function<int64_t(DataObject&)>;

// void symbol(void* const* buffers, int64_t first_task, int64_t end_task, void* scratch)
//
// `buffers` has a fusion's operands, then the leaves of its result. `scratch` belongs to the
// calling thread and starts on a cache line. Tasks may run in any order and at the same time;
// neighbours touch neighbouring data. A kernel too small to share has one task.
struct Kernel {
  std::string symbol;
  // A custom call's function is a kiln_custom_call (see runtime/custom_call.h) and gets this
  // record.
  WriteRecord attributes;
  int64_t scratch_bytes = 0;
  LinkNeeds needs;
  int64_t tasks = 1;
  // It may have fewer in a call, and says how many as KILN_THUNK_SIZED_KERNEL asks.
  bool counts_tasks = false;
  // If not empty, each entry of `buffers` points this far into its array.
  Dims skipped_bytes;
  // Set for a call that a plug-in has claimed, whose record names its functions.
  std::optional<Literal> plugin_data;

  // A loop's kernel, a region, stands in for its body. It gets these buffers, the context's cancel
  // flag, and a record in which it leaves kCheckSlotBytes for each operand of each of these checks.
  std::vector<BufferSlice> buffers;
  std::vector<const HloInstruction*> checks;
};
inline constexpr int64_t kCheckSlotBytes = 8;

// One run of a GPU's kernel: void symbol(void* const* buffers, int64_t argument)
struct Launch {
  std::string symbol;
  int64_t image = 0;  // Which of the DeviceCode's has it.
  int64_t blocks = 1, threads = 1, shared_bytes = 0;
  int64_t argument = 0;
};

// Launches that run one after another. Their table has `buffers`, then the context's cancel flag,
// then scratch memory that they share. Each allocation starts on a multiple of kDeviceAlignment.
struct DeviceWork {
  std::vector<Launch> launches;
  std::vector<BufferSlice> buffers;
  int64_t scratch_bytes = 0;
};
inline constexpr int64_t kDeviceAlignment = 16;

struct DeviceImage {
  std::string ptx;
  // By architecture, such as 90 for sm_90.
  std::map<int, std::string> cubins;
};

struct DeviceCode {
  // The oldest that can run the PTX.
  int architecture = 0;
  std::vector<DeviceImage> images;
  // For each fusion that runs. It stands in for any other instruction that has one, callees and
  // all, and is empty if an earlier instruction's does the work.
  absl::flat_hash_map<const HloInstruction*, DeviceWork> work;
};

struct KernelRequest {
  // Which of the backend's targets.
  size_t target = 0;
  // Only tasks and scratch are wanted, and no objects.
  bool sizes_only = false;
  // The symbols and dumps of one artifact's libraries are numbered on from those before.
  int64_t first_kernel = 0, first_object = 0;
  // All kernels go into one object, even if there are none.
  bool one_object = false;
  // If set, it gets the kernels' text at each stage, under file names.
  std::function<void(std::string_view name, std::string_view text)> dump;
  // If set, it hears how many of the distinct kernels are done.
  std::function<void(int64_t done, int64_t total)> progress;
};

struct KernelLibrary {
  // For each fusion and custom call that runs, but for checks, spreads and compacts, and for any
  // loop that is a region.
  absl::flat_hash_map<const HloInstruction*, Kernel> kernels;
  // Position-independent ELF objects, in which the kernels are hidden symbols.
  std::vector<std::string> objects;
  int64_t distinct_kernels = 0;
  // A GPU's backend gives this in place of kernels and objects.
  std::optional<DeviceCode> device;
};

}  // namespace kiln::object

#endif  // KILN_OBJECT_KERNEL_H_
