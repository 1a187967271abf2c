// The rows of kiln/options.def, for the code that derives flags, keywords and keys from them.
#ifndef KILN_SERVICE_OPTION_TABLE_H_
#define KILN_SERVICE_OPTION_TABLE_H_

#include "kiln/options.h"

namespace kiln {

// What an option is to the cache and to a build system.
enum class OptionKind : uint8_t {
  kSetting,     // Its value is in the key.
  kCheckpoint,  // Files that are read, with their shards. Their contents are in the key.
  kLibrary,     // Shared libraries that are read. Their paths and contents are in the key.
  kRecord,      // A file that is read, and that `autotune` writes. Its content is in the key.
  kOutput,      // A file that is written. Its path is in the key, and the cache keeps it.
  kReport,      // A file that only a real compilation writes, so the cache is not used.
  kUncached,    // Anything else that the cache cannot stand in for.
  kNeutral,     // It has no bearing on the result.
};

// How far a job must take a module for an option to matter. None matters to running alone.
enum class OptionScope : uint8_t { kRunning, kModule, kPasses, kPlan, kCode, kFiles };

struct Option {
  const char* field;
  OptionKind kind;
  OptionScope scope;
  const char *flag, *value, *help;

  bool rules_out_cache() const {
    return kind == OptionKind::kReport || kind == OptionKind::kUncached;
  }
};

// Options of other types are for C++ alone.
template <typename T>
constexpr bool kHasFlag = std::is_integral_v<T> || std::is_same_v<T, std::string> ||
                          std::is_same_v<T, StringList> || std::is_same_v<T, StringMap>;

// Calls `visit(option, member)` for each row, with a pointer to that member of CompileOptions.
void ForEachOption(const auto& visit) {
#define KILN_OPTION(type, field, initial, kind, scope, ...) \
  visit(Option{#field, OptionKind::kind, OptionScope::scope, __VA_ARGS__}, &CompileOptions::field);
#include "kiln/options.def"
}

}  // namespace kiln

#endif  // KILN_SERVICE_OPTION_TABLE_H_
