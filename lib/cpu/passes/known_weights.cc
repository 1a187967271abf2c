#include "cpu/passes/known_weights.h"

#include <algorithm>
#include <utility>

#include "cpu/tiles.h"
#include "interpreter/interpreter.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::cpu {
namespace {

// The ops from a constant up to `op`, the constant first.
Ops ChainTo(Op op) {
  Ops chain = {op};
  while (!op->is(Opcode::kConstant)) chain.insert(chain.begin(), op = op->operand(0));
  return chain;
}

Ops DynamicSlicesIn(Ops chain) {
  std::erase_if(chain, [](Op op) { return !op->is(Opcode::kDynamicSlice); });
  return chain;
}

absl::StatusOr<Literal> ValueOf(const Ops& chain, int64_t layer) {
  Leaves value = {chain[0]->attrs<ConstantAttrs>().literal};
  for (auto step = chain.begin() + 1; step != chain.end(); ++step) {
    std::vector<Leaves> operands = {std::move(value)};
    // The others are zeros, or starts.
    for (int64_t i = 1; i < (*step)->operand_count(); ++i) {
      const double start = (*step)->is(Opcode::kDynamicSlice) && i == 1 ? layer : 0;
      const ElementType type = (*step)->operand(i)->type();
      operands.push_back({start == 0 ? Literal(Shape(type, {})) : Literal::Scalar(type, start)});
    }
    KILN_ASSIGN_OR_RETURN(value, InterpretInstruction(**step, operands));
  }
  return value[0];
}

}  // namespace

bool IsKnown(Op weight) {
  if (!IsWeight(*weight)) return false;
  const Ops slices = DynamicSlicesIn(ChainTo(weight));
  if (slices.empty()) return true;
  Dims layer = slices[0]->operand(0)->dims();
  if (!layer.empty()) layer[0] = 1;
  return slices.size() == 1 && !layer.empty() && slices[0]->dims() == layer;
}

void RemoveIfUnused(Op op) {
  while (op != nullptr && op->uses().empty() && !op->IsRoot() && !op->is(Opcode::kParameter)) {
    Op source = op->operand_count() > 0 ? op->operand(0) : nullptr;
    op->parent().Remove(op);
    op = source;
  }
}

absl::StatusOr<Op> Precompute(Builder& b, Op made) {
  const Ops chain = ChainTo(made), slices = DynamicSlicesIn(chain);
  Op stored = nullptr;
  if (slices.empty()) {
    KILN_ASSIGN_OR_RETURN(const Literal value, ValueOf(chain, 0));
    stored = b.Constant(value);
  } else {
    const int64_t layers = slices[0]->operand(0)->dims()[0];
    Literal all(Shape(made->type(), Join(Dims{layers}, made->dims())));
    for (int64_t layer = 0; layer < layers; ++layer) {
      KILN_ASSIGN_OR_RETURN(const Literal value, ValueOf(chain, layer));
      std::ranges::copy(value.bytes(), all.mutable_bytes().begin() + layer * value.bytes().size());
    }
    Ops starts(all.shape().rank(), b.Full(slices[0]->operand(1)->shape(), 0));
    starts[0] = slices[0]->operand(1);
    stored = b.Reshape(b.DynamicSlice(b.Constant(all), starts, Join(Dims{1}, made->dims())),
                       made->dims());
  }
  RemoveIfUnused(made);
  return stored;
}

}  // namespace kiln::cpu
