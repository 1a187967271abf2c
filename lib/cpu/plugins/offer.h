#ifndef KILN_CPU_PLUGINS_OFFER_H_
#define KILN_CPU_PLUGINS_OFFER_H_

#include <functional>
#include <vector>

#include "cpu/plugins/plugin.h"

namespace kiln::cpu {

// Returns the name of the plug-in whose claim wins. With any other, Kiln keeps the ops.
using Judge =
    std::function<absl::StatusOr<std::string>(const Candidate&, const std::vector<Claim>&)>;

struct Offer {
  std::vector<Plugin> plugins;
  Judge judge;
  Target target;
  bool strict_numerics = false;
  // No plug-in would see the integers that the user has asked for.
  bool keeps_coded_products = false;
};

// Shows the plug-ins each candidate, and turns the claims that win into custom calls.
//
// Requires: the canonical form, with no fusions yet.
absl::StatusOr<bool> OfferToPlugins(HloModule& module, const Offer& offer, CallTargets& targets);

}  // namespace kiln::cpu

#endif  // KILN_CPU_PLUGINS_OFFER_H_
