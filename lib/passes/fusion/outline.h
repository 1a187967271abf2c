// Moving instructions into fusions.
#ifndef KILN_PASSES_FUSION_OUTLINE_H_
#define KILN_PASSES_FUSION_OUTLINE_H_

#include <functional>
#include <vector>

#include "kiln/computation.h"

namespace kiln {

// Adds a fusion that computes `results` (as a tuple if there are several), with copies of them and
// of the instructions behind them for which `is_inside` holds. The first `direct` operands of the
// first result become the fusion's first operands, and serve nothing else in it.
HloInstruction* Outline(const std::vector<HloInstruction*>& results,
                        const std::function<bool(const HloInstruction&)>& is_inside,
                        FusionAttrs attrs, int64_t direct = 0);

}  // namespace kiln

#endif  // KILN_PASSES_FUSION_OUTLINE_H_
