#include "formats/writing.h"

#include "formats/symbolic_shapes.h"

namespace kiln {

std::vector<std::pair<std::string, std::string>> FrontendAttributes(const HloModule& module) {
  std::vector<std::pair<std::string, std::string>> attributes;
  if (module.keeps_denormals()) attributes.emplace_back(kDenormalsKey, kKeepDenormals);
  if (module.symbolic_shapes() != SymbolicShapes{})
    attributes.emplace_back(kSizesKey, SymbolicShapesText(module.symbolic_shapes()));
  return attributes;
}

std::vector<HloInstruction*> WritingOrder(const HloComputation& computation) {
  return computation.schedule().empty() ? computation.PostOrder() : computation.schedule();
}

bool HasLayouts(const HloInstruction& instruction) {
  const auto* call = instruction.attrs_if<CustomCallAttrs>();
  return call != nullptr && !(call->operand_layouts.empty() && call->result_layouts.empty());
}

std::vector<Dims> RowMajorLayouts(const Shape& shape) {
  std::vector<Dims> layouts;
  for (const Shape& leaf : shape.Leaves()) layouts.push_back(RowMajor(leaf.rank()));
  return layouts;
}

std::vector<Dims> ResultLayouts(const HloInstruction& instruction) {
  const auto* call = instruction.attrs_if<CustomCallAttrs>();
  if (call == nullptr || call->result_layouts.empty()) return RowMajorLayouts(instruction.shape());
  return call->result_layouts;
}

std::vector<Dims> OperandLayouts(const HloInstruction& custom_call, int64_t operand) {
  const std::vector<Dims>& layouts = custom_call.attrs<CustomCallAttrs>().operand_layouts;
  const Shape& shape = custom_call.operand(operand)->shape();
  if (layouts.empty() || !shape.is_array()) return RowMajorLayouts(shape);
  return {layouts[operand]};
}

std::vector<DraftAlias> OperandAliases(const HloInstruction& custom_call) {
  const std::vector<ShapeIndex> leaves = custom_call.shape().LeafIndices();
  std::vector<DraftAlias> aliases;
  for (const BufferPair& pair : custom_call.attrs<CustomCallAttrs>().in_place) {
    aliases.push_back({leaves[pair.result], pair.operand, {}});
  }
  return aliases;
}

}  // namespace kiln
