// Decides between plug-ins and Kiln's own kernels: by a record, by the clock, or by cost.
#ifndef KILN_SERVICE_CPU_TUNING_H_
#define KILN_SERVICE_CPU_TUNING_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cpu/plugins/offer.h"
#include "kiln/options.h"
#include "service/output_file.h"

namespace kiln {

class Tuning {
 public:
  Tuning(const CompileOptions& options, const cpu::Target& target)
      : options_(options), target_(target) {}

  absl::Status Read();
  // The plug-ins that the record chooses.
  std::set<std::string> Winners() const;
  // A cpu::Judge.
  absl::StatusOr<std::string> Choose(const cpu::Candidate& candidate,
                                     const std::vector<cpu::Claim>& claims);
  // Writes the record if the options ask for timing.
  absl::Status Write(Outputs& outputs) const;

 private:
  absl::StatusOr<std::string> Fastest(const cpu::Candidate& candidate,
                                      const std::vector<cpu::Claim>& claims) const;

  const CompileOptions& options_;
  const cpu::Target& target_;
  // By the candidate's description.
  std::map<std::string, std::string> choices_;
};

}  // namespace kiln

#endif  // KILN_SERVICE_CPU_TUNING_H_
