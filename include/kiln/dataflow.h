// Which arrays one computation defines, which of them each instruction names, and who reads them.
#ifndef KILN_DATAFLOW_H_
#define KILN_DATAFLOW_H_

#include <cstdint>
#include <vector>

#include "kiln/computation.h"

namespace kiln {

// Stands for no value, input or leaf.
inline constexpr int64_t kNoIndex = -1;

// Some bytes of a value. An empty array is a view of no value.
struct ValueView {
  int64_t value = kNoIndex, offset = 0, size = 0;
  auto operator<=>(const ValueView&) const = default;
};

// A reader's input, or, with no reader, a leaf of the computation's result.
struct ValueRead {
  HloInstruction* reader = nullptr;
  int64_t input = 0;
};

// One array that an instruction defines.
struct HloValue {
  HloInstruction* definer = nullptr;
  int64_t leaf = 0, size = 0;
  // Its place among the leaves of all parameters, if it is one.
  int64_t parameter_leaf = kNoIndex;
  std::vector<ValueRead> reads;
};

// Tuples, their elements, bitcasts and contiguous slices name the bytes of other values. Every
// other instruction reads its inputs and defines new values; callees are not entered. It describes
// a verified computation as it was: make another after a change.
class Dataflow {
 public:
  explicit Dataflow(const HloComputation& computation);

  const HloComputation& computation() const { return *computation_; }
  // The computation's post order.
  const std::vector<HloInstruction*>& order() const { return order_; }
  // In the order of their definers.
  const std::vector<HloValue>& values() const { return values_; }
  const HloValue& value(int64_t i) const { return values_[i]; }

  const std::vector<ValueView>& leaves(const HloInstruction& op) const { return leaves_[op.id()]; }
  // What it reads: one view for each operand or, for control flow, for each leaf of its operands.
  const std::vector<ValueView>& inputs(const HloInstruction& op) const { return inputs_[op.id()]; }
  // The leaves of all parameters, and those of the root.
  const std::vector<ValueView>& parameters() const { return parameters_; }
  const std::vector<ValueView>& results() const { return leaves(*computation_->root()); }

  bool IsWhole(const ValueView& view) const {
    return view.value != kNoIndex && view.size == values_[view.value].size;
  }
  // The values that `op` defines, as opposed to names.
  std::vector<int64_t> DefinedBy(const HloInstruction& op) const;

 private:
  std::vector<ValueView> OperandLeaves(const HloInstruction& op) const;
  void ReadInputs(HloInstruction* op);
  void DefineValues(HloInstruction* op);
  void AddReads(HloInstruction* reader, const std::vector<ValueView>& views);

  const HloComputation* computation_;
  std::vector<HloInstruction*> order_;
  std::vector<HloValue> values_;
  std::vector<std::vector<ValueView>> leaves_, inputs_;  // By id.
  std::vector<ValueView> parameters_;
};

}  // namespace kiln

#endif  // KILN_DATAFLOW_H_
