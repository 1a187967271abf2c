// The module's alias config, in terms of leaves.
#ifndef KILN_BUFFERS_ENTRY_ALIASES_H_
#define KILN_BUFFERS_ENTRY_ALIASES_H_

#include <vector>

#include "kiln/alias_analysis.h"
#include "kiln/memory_plan.h"

namespace kiln {

// Turns buffer donors into may-aliases of free results of their size. A donor goes to the result
// that updates it in place; failing that, to one that may overwrite it, then to one of its shape,
// then to any. Symbols, and arrays whose shapes have any, take no part.
//
// Requires: the module is normalised.
void PairDonors(HloModule& module, const AliasAnalysis& aliases);

std::vector<MemoryPlan::Alias> LeafAliases(const HloModule& module);

}  // namespace kiln

#endif  // KILN_BUFFERS_ENTRY_ALIASES_H_
