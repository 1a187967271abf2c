#include "passes/passes.h"
#include "passes/simplify/rules.h"

namespace kiln {

absl::StatusOr<bool> Simplify(HloModule& module, const PassOptions& options) {
  // Rules that remove an elementwise op come before those that only move it.
  const Rules rules = Join(ArithmeticRules(), LogicRules(), ElementwiseRules(), ReshapeRules(),
                           SliceRules(), ConcatenateRules(), IndexingRules(), MaskRules(),
                           ContractionRules(), ReduceRules(), TupleRules(), ControlRules());
  return ApplyRules(rules, Computations(module), options);
}

absl::StatusOr<bool> SimplifyTuples(HloModule& module, const PassOptions& options) {
  return ApplyRules(TupleRules(), Computations(module), options);
}

}  // namespace kiln
