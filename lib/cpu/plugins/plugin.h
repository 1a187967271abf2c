// Loads a plug-in, and checks what it says.
#ifndef KILN_CPU_PLUGINS_PLUGIN_H_
#define KILN_CPU_PLUGINS_PLUGIN_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cpu/calls/custom_calls.h"
#include "cpu/plugins/candidate.h"
#include "cpu/target.h"

namespace kiln::cpu {

struct Claim {
  std::string plugin;
  int64_t op_count = 0;
  double cycles = 0;
  bool drops_constants = false;
  Kernel call;
};

class Plugin {
 public:
  // The library stays loaded.
  static absl::StatusOr<Plugin> Load(const std::string& path);
  explicit Plugin(const kiln_plugin& plugin, std::string path = "")
      : plugin_(&plugin), path_(std::move(path)) {}

  std::string name() const { return plugin_->name; }
  // Nothing if it declines.
  absl::StatusOr<std::optional<Claim>> Ask(const Candidate& candidate, const Target& target,
                                           bool strict_numerics) const;

 private:
  absl::StatusOr<Kernel> CallFor(const kiln_plugin_claim& claim, int64_t input_count) const;

  const kiln_plugin* plugin_;
  std::string path_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_PLUGINS_PLUGIN_H_
