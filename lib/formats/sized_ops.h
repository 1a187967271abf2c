// The meaning of single StableHLO ops on arrays with symbolic sizes. Errors are left in the
// builder.
#ifndef KILN_FORMATS_SIZED_OPS_H_
#define KILN_FORMATS_SIZED_OPS_H_

#include <functional>
#include <vector>

#include "formats/draft.h"
#include "ir/sizes/builder.h"

namespace kiln {

// Builds the op with a static shape.
using MakeAtBounds = std::function<formula::Value(const Shape&, const formula::Values& operands)>;

// For an op that takes sizes as its last operands.
Sized AddSizedOp(SymbolicBuilder& b, const DraftInstruction& op, const std::vector<Sized>& operands,
                 const std::vector<HloComputation*>& callees, const MakeAtBounds& make);
// For one that has them in its attributes or its type, if it has any.
Sized AddPlainOp(SymbolicBuilder& b, const DraftInstruction& op, const std::vector<Sized>& operands,
                 const std::vector<HloComputation*>& callees);

}  // namespace kiln

#endif  // KILN_FORMATS_SIZED_OPS_H_
