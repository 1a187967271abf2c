// Ops with an empty operand or result.
#include <algorithm>

#include "passes/expand/canonical.h"
#include "passes/expand/expansions.h"

namespace kiln::formula {
namespace {

Dims Shifted(Dims dimensions) {
  for (int64_t& dimension : dimensions) ++dimension;
  return dimensions;
}

// Indices of no components put every window at the origin. So does the index 0 into a new leading
// dimension of size 1, and it is not empty.
Value ZeroIndices(Value indices, int64_t index_vector_dim) {
  Dims dims = indices.dims();
  dims[index_vector_dim] = 1;
  return Zeros(*indices.builder, Shape(indices.type(), dims));
}

Value WithLeadingDimension(Value x) { return Reshape(x, Join(Dims{1}, x.dims())); }

Value GatherAtOrigin(const Site& site) {
  GatherAttrs g = site.attrs<GatherAttrs>();
  g.start_index_map = {0};
  g.collapsed_slice_dims = Join(Dims{0}, Shifted(g.collapsed_slice_dims));
  g.operand_batching_dims = Shifted(g.operand_batching_dims);
  g.slice_sizes = Join(Dims{1}, g.slice_sizes);
  const Value indices = ZeroIndices(site.operand(1), g.index_vector_dim);
  return Apply(Opcode::kGather, {WithLeadingDimension(site.operand(0)), indices}, g);
}

Value ScatterAtOrigin(const Site& site) {
  ScatterAttrs s = site.attrs<ScatterAttrs>();
  s.scatter_dims_to_operand_dims = {0};
  s.inserted_window_dims = Join(Dims{0}, Shifted(s.inserted_window_dims));
  s.operand_batching_dims = Shifted(s.operand_batching_dims);
  Values operands = site.operands();
  const size_t n = operands.size() / 2;
  for (size_t i = 0; i < n; ++i) operands[i] = WithLeadingDimension(operands[i]);
  operands[n] = ZeroIndices(operands[n], s.index_vector_dim);
  Values results = Results(Apply(Opcode::kScatter, operands, s, site.instruction.callees()));
  for (Value& result : results) result = Reshape(result, site.operand(0).dims());
  return AsResult(results);
}

Value InitialValues(const Site& site) {
  const Values operands = site.operands();
  const Dims dims = site.shape().Leaves()[0].dims();
  Values results(operands.begin() + operands.size() / 2, operands.end());
  for (Value& result : results) result = Broadcast(result, dims);
  return AsResult(results);
}

bool IsEmptyOp(const HloInstruction* x) { return IsEmpty(x->shape()); }

}  // namespace

bool HasOnlyEmptyResults(const HloInstruction& instruction) {
  if (OnlyPassesOn(instruction.opcode()) || instruction.is(Opcode::kFusion)) return false;
  const std::vector<Shape>& elements = instruction.shape().elements();
  return IsEmpty(instruction.shape()) ||
         (!elements.empty() && std::all_of(elements.begin(), elements.end(), IsEmpty));
}

Expanded AvoidEmptyOperands(const Site& site) {
  const Ops& ops = site.instruction.operands();
  if (std::none_of(ops.begin(), ops.end(), IsEmptyOp)) return site.Unchanged();
  Values operands = site.operands();
  switch (site.instruction.opcode()) {
    case Opcode::kConcatenate:
      std::erase_if(operands, [](Value x) { return IsEmpty(x.shape()); });
      return Concatenate(operands, site.attrs<IndexAttrs>().index);
    case Opcode::kPad:
      return Broadcast(operands[1], site.shape().dims());
    case Opcode::kDynamicUpdateSlice:
      return operands[0];
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
      return InitialValues(site);
    case Opcode::kConvolution:
    case Opcode::kDot:
      return Zeros(site.builder, site.shape());
    case Opcode::kGather:
      return IsEmptyOp(ops[0]) ? Zeros(site.builder, site.shape()) : GatherAtOrigin(site);
    case Opcode::kScatter:
      if (!IsEmptyOp(ops.back())) return ScatterAtOrigin(site);
      operands.resize(operands.size() / 2);
      return AsResult(operands);
    default:
      return site.Unchanged();
  }
}

}  // namespace kiln::formula
