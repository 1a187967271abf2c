// What the tools share: flags, help, and how a failure is reported.
#ifndef KILN_SERVICE_COMMAND_LINE_H_
#define KILN_SERVICE_COMMAND_LINE_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/compiler.h"

namespace kiln {

struct Flag {
  using Setter = std::function<absl::Status(const std::string& value)>;

  const char* name;
  // What help calls the value. Null if the flag takes none.
  const char* value;
  const char* help;
  Setter set;
  char letter = 0;
};

Flag::Setter Enables(bool& option);
Flag::Setter Stores(std::string& option);
Flag::Setter Appends(std::vector<std::string>& option);
// Accepts numbers from 0 up.
Flag::Setter Stores(int& option);

// How to read a module and compile it.
struct ModuleFlags {
  LoadOptions load_options;
  CompileOptions options;
  std::vector<std::pair<int64_t, int64_t>> aliases;

  // Adds --alias, --weights, --ignore-attribute, --numerics and --dump-to, which write to this
  // object.
  void AddTo(std::vector<Flag>& flags);
  // Adds --cpu, --memory-limit, --run-backend-only and --verify.
  void AddBackendTo(std::vector<Flag>& flags);
  // Adds the flags for custom calls, plug-ins and MLIR passes.
  void AddExtensionsTo(std::vector<Flag>& flags);
  // The path "-" is standard input.
  absl::StatusOr<std::unique_ptr<HloModule>> Load(const std::string& path) const;
};

// Puts the module's path before an error about its instructions or its size.
absl::Status InModule(const std::string& path, const absl::Status& status);

// Sets the flags, runs `tool` on the other words, and returns the process's exit code.
int RunTool(int argc, char** argv, std::string_view usage, std::vector<Flag> flags,
            const std::function<absl::Status(const std::vector<std::string>& operands)>& tool);

// Writes to standard output.
void Print(std::string_view text);

}  // namespace kiln

#endif  // KILN_SERVICE_COMMAND_LINE_H_
