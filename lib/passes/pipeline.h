// Lists of passes: building them, placing a user's pass in them, and running them.
#ifndef KILN_PASSES_PIPELINE_H_
#define KILN_PASSES_PIPELINE_H_

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kiln/pass.h"

namespace kiln {

// A pass, or a group of steps. A pass that has no `run` only checks its `needs`.
struct Step {
  Step(Pass pass) : pass(std::move(pass)) {}

  // Of a group: its name and summary, if it has any.
  Pass pass;
  std::vector<Step> steps;
  bool repeats = false;
  // If set and true of the module, the step is left out.
  bool (*is_needless)(const HloModule&) = nullptr;
  bool is_users = false;
};
using Pipeline = std::vector<Step>;

Step Group(std::string name, std::string summary, Pipeline steps);
// Repeats `steps` until none changes the module, or for a bounded number of rounds.
Step UntilStable(Pipeline steps);

// The first step of each name, in order.
std::vector<const Step*> NamedSteps(const Step& whole);

// Adds a user's pass where it says, within the first of the groups of `whole` that has that place.
// Before or after a group is first or last within it.
absl::Status Place(const Pass& pass, Step& whole);

struct PassRunner {
  PassOptions options;
  // Whether Kiln's own passes are checked as the user's are.
  bool verifies_each = false;
  // If set, it hears of each pass that has run and left a good module.
  std::function<void(std::string_view name, bool changed)> after_pass;

  // An error names the pass that failed, or that left a module that the next cannot take. Only
  // within a step does a pass trust those before it.
  absl::Status Run(const Pipeline& steps, HloModule& module) const;
};

}  // namespace kiln

#endif  // KILN_PASSES_PIPELINE_H_
