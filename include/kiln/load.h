// Reads modules, and reads and writes snapshots of their runs.
#ifndef KILN_LOAD_H_
#define KILN_LOAD_H_

#include <map>
#include <optional>

#include "absl/status/statusor.h"
#include "kiln/literal.h"
#include "kiln/module.h"

namespace kiln {

struct LoadOptions {
  // A module is refused if it has an attribute or field that Kiln does not know, unless it is named
  // here as the error names it.
  std::vector<std::string> ignore_attributes;
  // Each symbol in a StableHLO module's shapes needs one of these: the most that a call may give
  // it, or the one value that it is compiled for.
  std::map<std::string, int64_t> bounds, sizes;
};

// Both recognise the format by its content, and verify the module. An error starts with the path
// or the source's name.
absl::StatusOr<std::unique_ptr<HloModule>> LoadModule(const std::string& path,
                                                      const LoadOptions& options = {});
absl::StatusOr<std::unique_ptr<HloModule>> ParseModule(std::string_view bytes,
                                                       std::string_view source_name = "module",
                                                       const LoadOptions& options = {});

// The arrays of one run, as the C ABI counts them.
struct RecordedRun {
  std::vector<Literal> arguments;
  std::optional<std::vector<Literal>> results;
};

// As XLA's HloSnapshot, which ParseModule reads too.
absl::StatusOr<std::string> SerializeSnapshot(const HloModule& module, const RecordedRun& run);
// The run in a binary HloSnapshot of `module`. Nothing if `bytes` is no snapshot or holds no
// arrays.
absl::StatusOr<std::optional<RecordedRun>> ParseSnapshot(std::string_view bytes,
                                                         const HloModule& module);

}  // namespace kiln

#endif  // KILN_LOAD_H_
