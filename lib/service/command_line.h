// What the tools share: flags, help, and how a failure is reported.
#ifndef KILN_SERVICE_COMMAND_LINE_H_
#define KILN_SERVICE_COMMAND_LINE_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/compiler.h"
#include "service/option_table.h"

namespace kiln {

using NumberMap = std::map<std::string, int64_t>;

struct Flag {
  // `value` is what help calls the value. It is empty if the flag takes none.
  std::string name, value, help;
  // A number is from 0 up. A list or a map gains an item each time, and a map of numbers as many as
  // commas part.
  std::variant<bool*, int*, int64_t*, std::string*, StringList*, StringMap*, NumberMap*> field;
  char letter = 0;
  OptionScope scope = OptionScope::kRunning;
};

// How to read a module and compile it.
struct ModuleFlags {
  LoadOptions load_options;
  CompileOptions options;
  StringList aliases;
  // All the flags on the command line.
  std::vector<Flag> given;

  // Refuses those that a job of this scope would not heed. `job` ends the message.
  absl::Status CheckScope(OptionScope scope, std::string_view job) const;
  // The path "-" is standard input.
  absl::StatusOr<std::unique_ptr<HloModule>> Load(const std::string& path) const;
};

// Puts the module's path before an error about its instructions, its size or its checks.
absl::Status InModule(const std::string& path, const absl::Status& status);

// Sets the tool's own flags and those of `module` within `scope`, runs `tool` on the other words,
// and returns the process's exit code.
int RunTool(int argc, char** argv, std::string_view usage, std::vector<Flag> flags,
            ModuleFlags& module, OptionScope scope,
            const std::function<absl::Status(const StringList& operands)>& tool);

// Writes to standard output.
void Print(std::string_view text);

}  // namespace kiln

#endif  // KILN_SERVICE_COMMAND_LINE_H_
