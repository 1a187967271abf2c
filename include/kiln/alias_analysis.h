// Which results of each op are made in the buffers of its inputs, and what that asks of callees.
#ifndef KILN_ALIAS_ANALYSIS_H_
#define KILN_ALIAS_ANALYSIS_H_

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "kiln/computation.h"
#include "kiln/dataflow.h"

namespace kiln {

// A computation's contract with its caller: for each leaf of its result, the leaf of its parameters
// in whose buffer the result must end up, or one of the two constants below. A parameter that is
// the home of no result is read-only.
using Homes = std::vector<int64_t>;
// The caller provides a buffer that holds nothing yet.
inline constexpr int64_t kOwnBuffer = -1;
// The caller finds it wherever it is: a loop's condition, or state that the loop never changes.
inline constexpr int64_t kAnywhere = -2;

// Fusions and custom calls declare what they do in place, as dynamic-update-slice and scatter will
// once fused. A loop updates in place the state that it changes. A conditional or call updates an
// input in place if a callee returns it, updated or not. Where the old value is still needed, the
// memory plan copies it first. Values come from the Dataflow of a computation of the same module.
class AliasAnalysis {
 public:
  explicit AliasAnalysis(const HloModule& module);

  // The input of its definer whose buffer `value` takes over, or kNoIndex.
  int64_t UpdatedInput(const HloValue& value) const;
  // Gives a result of a conditional or call a buffer of its own. Only they have that choice.
  void Separate(const HloValue& value);

  // The homes for each callee of a control-flow op.
  std::vector<Homes> CalleeHomes(const Dataflow& flow, const HloInstruction& op) const;

  // For each value, the first one of the chain of in-place updates that leads to it.
  std::vector<int64_t> ChainHeads(const Dataflow& flow) const;

 private:
  // What a caller needs to know of a computation.
  struct Summary {
    std::vector<bool> is_read;       // By parameter leaf.
    std::vector<int64_t> origins;    // By result leaf: the parameter leaf that heads its chain.
    std::vector<bool> is_forwarded;  // By result leaf: it is the parameter leaf of its number.
  };
  // For each value that a callee reads, the parameter leaf through which, or kNoIndex if the callee
  // could not safely write to it: it gets just a part, or gets it twice.
  using Arrivals = std::unordered_map<int64_t, int64_t>;

  Summary Summarize(const Dataflow& flow) const;
  std::vector<int64_t> FindUpdatedInputs(const Dataflow& flow, const HloInstruction& op) const;
  std::vector<int64_t> FindReturnedInputs(const Dataflow& flow, const HloInstruction& op) const;
  std::vector<Arrivals> FindArrivals(const Dataflow& flow, const HloInstruction& op) const;

  std::unordered_map<const HloComputation*, Summary> summaries_;
  std::unordered_map<const HloInstruction*, std::vector<int64_t>> updated_inputs_;
};

}  // namespace kiln

#endif  // KILN_ALIAS_ANALYSIS_H_
