#include "kiln/dataflow.h"

#include "analysis/call_graph.h"
#include "analysis/views.h"

namespace kiln {

Dataflow::Dataflow(const HloComputation& computation)
    : computation_(&computation),
      order_(computation.PostOrder()),
      leaves_(computation.id_limit()),
      inputs_(computation.id_limit()) {
  std::vector<std::vector<int64_t>> leaf_starts(computation.id_limit());
  for (HloInstruction* op : order_) {
    std::vector<ValueView>& views = leaves_[op->id()];
    if (op->is(Opcode::kTuple) || op->is(Opcode::kBitcast)) {
      views = OperandLeaves(*op);
    } else if (op->is(Opcode::kSlice) && ContiguousOffset(*op)) {
      views = OperandLeaves(*op);
      views[0].offset += *ContiguousOffset(*op);
      views[0].size = op->shape().byte_size();
    } else if (op->is(Opcode::kGetTupleElement)) {
      const HloInstruction& tuple = *op->operand(0);
      std::vector<int64_t>& starts = leaf_starts[tuple.id()];
      if (starts.empty()) starts = LeafStarts(tuple.shape());
      const int64_t index = op->attrs<IndexAttrs>().index;
      const auto first = leaves(tuple).begin();
      views.assign(first + starts[index], first + starts[index + 1]);
    } else {
      ReadInputs(op);
      DefineValues(op);
    }
  }
  for (const HloInstruction* parameter : computation.parameters()) {
    for (const ValueView& view : leaves(*parameter)) {
      if (view.value != kNoIndex) values_[view.value].parameter_leaf = std::ssize(parameters_);
      parameters_.push_back(view);
    }
  }
  AddReads(nullptr, results());
}

std::vector<int64_t> Dataflow::DefinedBy(const HloInstruction& op) const {
  std::vector<int64_t> defined;
  for (const ValueView& view : leaves(op)) {
    if (view.value != kNoIndex && values_[view.value].definer == &op) defined.push_back(view.value);
  }
  return defined;
}

std::vector<ValueView> Dataflow::OperandLeaves(const HloInstruction& op) const {
  std::vector<ValueView> views;
  for (const HloInstruction* operand : op.operands()) {
    views.insert(views.end(), leaves(*operand).begin(), leaves(*operand).end());
  }
  return views;
}

void Dataflow::ReadInputs(HloInstruction* op) {
  std::vector<ValueView>& views = inputs_[op->id()];
  if (IsControlFlow(*op)) {
    views = OperandLeaves(*op);
  } else {
    for (const HloInstruction* operand : op->operands()) {
      views.push_back(operand->shape().is_array() ? leaves(*operand)[0] : ValueView{});
    }
  }
  AddReads(op, views);
}

void Dataflow::DefineValues(HloInstruction* op) {
  std::vector<ValueView>& views = leaves_[op->id()];
  for (const Shape& shape : op->shape().Leaves()) {
    const int64_t leaf = std::ssize(views), size = shape.byte_size();
    views.push_back({.value = size == 0 ? kNoIndex : std::ssize(values_), .size = size});
    if (size != 0) values_.push_back({.definer = op, .leaf = leaf, .size = size});
  }
}

void Dataflow::AddReads(HloInstruction* reader, const std::vector<ValueView>& views) {
  for (int64_t input = 0; input < std::ssize(views); ++input) {
    if (views[input].value == kNoIndex) continue;
    values_[views[input].value].reads.push_back({reader, input});
  }
}

}  // namespace kiln
