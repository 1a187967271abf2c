// Which C function serves each custom-call target.
#ifndef KILN_CPU_CALLS_CUSTOM_CALLS_H_
#define KILN_CPU_CALLS_CUSTOM_CALLS_H_

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/instruction.h"
#include "object/kernel.h"

namespace kiln::cpu {

using namespace object;

inline constexpr char kClaimedPrefix[] = "kiln.claimed.";

// Kiln's own targets, the user's, and what plug-ins have claimed.
class CallTargets {
 public:
  // `symbols` maps targets to functions. Any other target may be a function of that name in one of
  // the shared `libraries`.
  static absl::StatusOr<CallTargets> Open(const std::map<std::string, std::string>& symbols,
                                          const std::vector<std::string>& libraries);

  // Returns a new target that stands for `call`.
  std::string AddClaimed(Kernel call);

  // Checks the instruction's shapes against what its target takes. An unknown target is refused.
  absl::StatusOr<Kernel> Plan(const HloInstruction& call) const;

 private:
  absl::StatusOr<Kernel> PlanUsersCall(const HloInstruction& call) const;

  std::map<std::string, std::string> symbols_, libraries_by_symbol_;
  std::map<std::string, Kernel> claimed_;
  // What has passed CheckConvention, which is slow.
  mutable std::set<std::pair<std::string, bool>> fitting_;
};

}  // namespace kiln::cpu

#endif  // KILN_CPU_CALLS_CUSTOM_CALLS_H_
