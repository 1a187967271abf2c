#include "passes/contractions/operands.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/sources.h"
#include "ir/float_format.h"

namespace kiln {

// Integer sums wrap alike in any width, so narrowing the result afterwards is exact.
ElementType SumType(const HloInstruction& op) {
  if (!IsFloat(op.type())) return BitWidth(op.type()) >= 32 ? op.type() : ElementType::kS32;
  const bool is_wide = op.type() == ElementType::kF64 ||
                       op.operand(0)->type() == ElementType::kF64 ||
                       op.operand(1)->type() == ElementType::kF64;
  return is_wide ? ElementType::kF64 : ElementType::kF32;
}

void ConvertOperand(Builder& b, Op op, int64_t operand, ElementType type) {
  if (op->operand(operand)->type() != type)
    op->SetOperand(operand, b.Convert(op->operand(operand), type));
}

void Widen(Builder& b, Op op, ElementType wide) {
  const ElementType type = op->type();
  for (int operand : {0, 1}) ConvertOperand(b, op, operand, wide);
  if (type == wide) return;
  op->set_shape(op->shape().WithType(wide));
  op->ReplaceAllUsesWith(b.Convert(op, type));
}

bool IsFinite(const HloInstruction& weights) {
  if (!IsFloat(weights.type())) return true;
  const HloInstruction* source = &SourceOf(weights);
  if (!source->is(Opcode::kConstant)) return false;
  const Literal& literal = source->attrs<ConstantAttrs>().literal;
  // A conversion on the way may overflow.
  std::vector<ElementType> roundings;
  for (const HloInstruction* op = &weights; op != source; op = op->operand(0)) {
    if (op->is(Opcode::kConvert)) roundings.insert(roundings.begin(), op->type());
  }
  if (!std::ranges::all_of(roundings, IsFloat)) return false;
  for (int64_t i = 0, count = literal.shape().element_count(); i < count; ++i) {
    double value = literal.GetDouble(i);
    for (ElementType type : roundings) value = DecodeFloat(type, EncodeFloat(type, value));
    if (!std::isfinite(value)) return false;
  }
  return true;
}

void MakePaddingExplicit(Builder& b, Op conv) {
  auto& attrs = conv->mutable_attrs<ConvolutionAttrs>();
  std::vector<Padding> padding(conv->shape().rank());
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    WindowDim& window = attrs.window[i];
    padding[attrs.input_spatial[i]] = {std::exchange(window.pad_low, 0),
                                       std::exchange(window.pad_high, 0),
                                       std::exchange(window.base_dilation, 1) - 1};
  }
  if (padding == std::vector<Padding>(padding.size())) return;
  conv->SetOperand(
      0, b.Pad(conv->operand(0), b.Full(Shape(conv->operand(0)->type(), {}), 0), padding));
}

}  // namespace kiln
