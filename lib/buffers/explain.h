// Tells a person why a program takes the memory that it does.
#ifndef KILN_BUFFERS_EXPLAIN_H_
#define KILN_BUFFERS_EXPLAIN_H_

#include <string>

#include "kiln/memory_plan.h"

namespace kiln {

// A few lines for a terminal: the arena and its peak, and the largest buffers and copies.
std::string ExplainAsText(const HloModule& module, const MemoryPlan& plan);

// One self-contained page: the arena over time, each copy with its reason, and each kernel with
// what was fused into it.
std::string ExplainAsHtml(const HloModule& module, const MemoryPlan& plan);

}  // namespace kiln

#endif  // KILN_BUFFERS_EXPLAIN_H_
