// Prints modules, optimises them and compiles them.
#ifndef KILN_COMPILER_H_
#define KILN_COMPILER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kiln/executable.h"
#include "kiln/memory_plan.h"
#include "kiln/module.h"
#include "kiln/options.h"

namespace kiln {

// As StableHLO text, as HLO text, and as a binary HloModuleProto.
absl::StatusOr<std::string> PrintAsStableHlo(const HloModule& module);
std::string PrintModule(const HloModule& module);
absl::StatusOr<std::string> SerializeModule(const HloModule& module);

// Writes that proto. No function of Kiln's replaces a file that Kiln did not write.
absl::Status SaveModule(const HloModule& module, const std::string& path);

// Lets a result take the buffer of an argument. Both are counted as in the C ABI.
absl::Status AddAlias(HloModule& module, int64_t result, int64_t argument);

// Makes a constant of an array parameter. The later ones move down by one.
absl::Status FreezeParameter(HloModule& module, int64_t parameter, const Literal& value);

struct PassDescription {
  std::string_view name, summary;
};

// Kiln's own passes, and groups of them: what RunPasses and the places of a user's passes may name.
std::vector<PassDescription> ListPasses();

// Freezes the weights that `options` names, and runs the named passes in order, as a compilation
// would. The name "default" stands for all of them.
absl::Status RunPasses(HloModule& module, const std::vector<std::string>& names,
                       const CompileOptions& options = {});

// RunPasses, and then what a compilation does next: it inserts copies, sets the schedules, and
// gives each array its bytes. The plan refers to the module's instructions.
absl::StatusOr<MemoryPlan> PlanMemory(HloModule& module, const CompileOptions& options,
                                      const std::vector<std::string>& passes = {"default"});
// The same plan as text. Without `passes`, the default ones must have run.
absl::StatusOr<std::string> DescribeMemoryPlan(HloModule& module,
                                               const CompileOptions& options = {},
                                               const std::vector<std::string>& passes = {});

// Writes an object to link with libkiln_runtime.a, and beside it the header NAME.h.
// This and the next replace no file until all are written in full.
absl::Status CompileToObject(const HloModule& module, const std::string& path,
                             const CompileOptions& options = {});
// Writes a shared library that holds the runtime and exports its C ABI.
absl::Status CompileToSharedLibrary(const HloModule& module, const std::string& path,
                                    const CompileOptions& options = {});

enum class CodeStage : uint8_t { kMlir, kLlvm, kAssembly };

// The text of all the module's kernels at one stage. The MLIR is what the user's passes leave.
absl::StatusOr<std::string> PrintKernels(const HloModule& module, CodeStage stage,
                                         const CompileOptions& options = {});

// One of several modules that share an output, and one copy of their equal weights.
struct EntryPoint {
  // A C identifier. The program is the symbol NAME_ENTRY_program, or NAME_program if this is empty.
  std::string name;
  const HloModule* module = nullptr;
};

absl::Status CompileToObject(const std::vector<EntryPoint>& entries, const std::string& path,
                             const CompileOptions& options = {});
absl::Status CompileToSharedLibrary(const std::vector<EntryPoint>& entries, const std::string& path,
                                    const CompileOptions& options = {});

}  // namespace kiln

#endif  // KILN_COMPILER_H_
