// Which C function serves each custom-call target.
#ifndef KILN_CPU_CALLS_CUSTOM_CALLS_H_
#define KILN_CPU_CALLS_CUSTOM_CALLS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cpu/object/data_object.h"
#include "cpu/object/libraries.h"
#include "ir/instruction.h"

namespace kiln::cpu {

// Adds a record, with all that it points to, and returns its position.
using WriteRecord = std::function<int64_t(DataObject&)>;

struct CustomCall {
  // A kiln_custom_call; see runtime/custom_call.h. A plug-in's call has none.
  std::string symbol;
  WriteRecord attributes;
  int64_t scratch_bytes = 0;
  LinkNeeds needs;
  // Of a plug-in's call.
  int64_t tasks = 1;
  std::optional<Literal> plugin_data;
};

inline constexpr char kClaimedPrefix[] = "kiln.claimed.";

// Kiln's own targets, the user's, and what plug-ins have claimed.
class CallTargets {
 public:
  // `symbols` maps targets to functions. Any other target may be a function of that name in one of
  // the shared `libraries`.
  static absl::StatusOr<CallTargets> Open(const std::map<std::string, std::string>& symbols,
                                          const std::vector<std::string>& libraries);

  // Returns a new target that stands for `call`.
  std::string AddClaimed(CustomCall call);

  // Checks the instruction's shapes against what its target takes. An unknown target is refused.
  absl::StatusOr<CustomCall> Plan(const HloInstruction& call) const;

 private:
  absl::StatusOr<CustomCall> PlanUsersCall(const HloInstruction& call) const;

  std::map<std::string, std::string> symbols_, libraries_by_symbol_;
  std::map<std::string, CustomCall> claimed_;
  // What has passed CheckConvention, which is slow.
  mutable std::set<std::pair<std::string, bool>> fitting_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_CALLS_CUSTOM_CALLS_H_
