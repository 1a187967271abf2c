// Runs a module in this process.
#ifndef KILN_EXECUTABLE_H_
#define KILN_EXECUTABLE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/literal.h"
#include "kiln/module.h"
#include "kiln/options.h"
#include "kiln/signature.h"

namespace kiln {

// A module that is ready to run, one call at a time. Its buffers are in the host's memory.
class Executable {
 public:
  // Compiles into this process.
  static absl::StatusOr<std::unique_ptr<Executable>> Compile(const HloModule& module,
                                                             const CompileOptions& options = {},
                                                             const RunOptions& run = {});
  // Runs on the slow reference interpreter.
  static absl::StatusOr<std::unique_ptr<Executable>> Interpret(const HloModule& module);
  // Opens what CompileToSharedLibrary wrote. One with several entry points needs a name.
  static absl::StatusOr<std::unique_ptr<Executable>> Load(const std::string& path,
                                                          const RunOptions& run = {},
                                                          const std::string& entry = "");
  virtual ~Executable() = default;

  virtual const Signature& signature() const = 0;

  // Checks the arguments' shapes, and leaves the arguments as they are. With symbols, every array
  // has its true shape, padded or not, and the symbols' own arguments may be left out.
  absl::StatusOr<std::vector<Literal>> Run(const std::vector<Literal>& arguments);
  // The contract is that of kiln_run in kiln/runtime.h.
  virtual absl::Status RunOnBuffers(std::span<void* const> arguments,
                                    std::span<void* const> results) = 0;
  // As kiln_context_cancel, from any thread or a signal handler. The interpreter does not stop.
  virtual void Cancel() {}
  // The working memory that it holds between calls.
  virtual int64_t scratch_bytes() const { return 0; }
  // The memory that Compile has filled with constants.
  virtual int64_t weights_bytes() const { return 0; }

  using Step = ProgramStep;
  // Times are in nanoseconds. A step stays at one address for as long as its executable lives.
  using StepListener = std::function<void(const Step& step, int64_t start, int64_t end)>;
  // RunOnBuffers with a clock on each step. Only what Compile made has steps.
  virtual absl::Status Profile(std::span<void* const> arguments, std::span<void* const> results,
                               const StepListener& listener);
};

}  // namespace kiln

#endif  // KILN_EXECUTABLE_H_
