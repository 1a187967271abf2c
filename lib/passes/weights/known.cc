#include "passes/weights/known.h"

#include <algorithm>
#include <map>

#include "analysis/index_map.h"
#include "analysis/thresholds.h"
#include "interpreter/interpreter.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/formula.h"
#include "passes/match.h"

namespace kiln {
namespace {

bool TakesLayer(const HloInstruction& slice) {
  Dims layer = slice.operand(0)->dims();
  if (!layer.empty()) layer[0] = 1;
  return !layer.empty() && slice.dims() == layer;
}

// The others of a layer's slice are its starts.
Ops Inputs(Op op) { return op->is(Opcode::kDynamicSlice) ? Ops{op->operand(0)} : op->operands(); }

}  // namespace

std::optional<KnownValue> KnownValue::Of(Op value) {
  KnownValue known;
  return known.Add(value, 0) ? std::optional(known) : std::nullopt;
}

bool KnownValue::Add(Op op, int depth) {
  if (std::ranges::count(ops_, op) > 0) return true;
  if (std::ssize(ops_) + depth > kMostKnownOps || !op->shape().is_array()) return false;
  if (op->is(Opcode::kMask) || !(op->is(Opcode::kConstant) || HasIndexMap(*op))) return false;
  if (op->is(Opcode::kDynamicSlice)) {
    if (!TakesLayer(*op)) return false;
    const int64_t layers = op->operand(0)->dims()[0];
    if (layer_ != nullptr && (layer_ != op->operand(1) || layers_ != layers)) return false;
    layer_ = op->operand(1);
    layers_ = layers;
  }
  if (!std::ranges::all_of(Inputs(op), [&](Op input) { return Add(input, depth + 1); }))
    return false;
  ops_.push_back(op);
  return true;
}

int64_t KnownValue::ConstantBytes() const {
  int64_t bytes = 0;
  for (Op op : ops_) bytes += op->is(Opcode::kConstant) ? op->shape().byte_size() : 0;
  return bytes;
}

absl::StatusOr<Literal> KnownValue::At(int64_t layer) const {
  std::map<Op, int64_t> uses_left;
  for (Op op : ops_) {
    for (Op input : Inputs(op)) ++uses_left[input];
  }
  std::map<Op, Leaves> values;
  for (Op op : ops_) {
    std::vector<Leaves> operands;
    for (Op input : Inputs(op)) {
      operands.push_back(values[input]);
      if (--uses_left[input] == 0) values.erase(input);
    }
    for (int64_t i = std::ssize(operands); i < op->operand_count(); ++i)
      operands.push_back({Literal::Scalar(op->operand(i)->type(), i == 1 ? layer : 0)});
    KILN_ASSIGN_OR_RETURN(values[op], InterpretInstruction(*op, operands));
  }
  return values[ops_.back()][0];
}

Op KnownValue::Store(Builder& b, const std::vector<Literal>& values) const {
  if (layer_ == nullptr) return b.Constant(values[0]);
  const Shape& shape = values[0].shape();
  Literal all(Shape(shape.type(), Join(Dims{layers_}, shape.dims())));
  for (auto to = all.mutable_bytes().begin(); const Literal& value : values)
    to = std::ranges::copy(value.bytes(), to).out;
  return b.Reshape(formula::DynamicSlice({&b, b.Constant(all)}, 0, {&b, layer_}, 1).op,
                   shape.dims());
}

absl::StatusOr<Op> Precompute(Builder& b, Op value) {
  KILN_RETURN_IF_ERROR(b.status());
  const std::optional<KnownValue> known = KnownValue::Of(value);
  if (!known) return value;
  std::vector<Literal> values;
  for (int64_t layer = 0; layer < known->layers(); ++layer) {
    KILN_ASSIGN_OR_RETURN(values.emplace_back(), known->At(layer));
  }
  const Op stored = known->Store(b, values);
  RemoveIfUnused(value);
  return stored;
}

}  // namespace kiln
