#include "service/inputs.h"

#include <filesystem>

#include "formats/safetensors.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "service/option_table.h"
#include "service/output_file.h"

namespace kiln {

std::vector<std::string> FilesRead(const CompileOptions& options) {
  StringList files;
  ForEachOption([&]<typename T>(const Option& option, T CompileOptions::* member) {
    if constexpr (std::is_same_v<T, StringList>) {
      if (option.kind == OptionKind::kCheckpoint) files = Join(files, WithShards(options.*member));
      if (option.kind == OptionKind::kLibrary) files = Join(files, options.*member);
    }
  });
  return files;
}

absl::StatusOr<std::vector<std::string>> InputsOfTool(const std::vector<std::string>& operands,
                                                      const CompileOptions& options) {
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(options.dump_to, error)) {
    // As in 003-simplify.hlo.
    const std::string name = file.path().filename();
    const size_t digits = name.find_first_not_of("0123456789");
    if (name.ends_with(".hlo") && digits >= 3 && name[digits] == '-')
      KILN_RETURN_IF_ERROR(CheckNotInput(file.path(), operands));
  }
  return Join(operands, FilesRead(options));
}

}  // namespace kiln
