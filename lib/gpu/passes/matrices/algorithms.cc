#include "gpu/passes/matrices/algorithms.h"

#include <algorithm>

#include "ir/combiner.h"
#include "ir/dims.h"

namespace kiln::formula {

Value Positions(Value like, int64_t dimension, Value k) {
  const Value positions = Iota(*like.builder, like.shape().WithType(ElementType::kS32), dimension);
  return k.builder == nullptr ? positions : positions - Broadcast(k, like.dims());
}

Value RowsAt(Value a, Value numbers) {
  return Apply(Opcode::kGather, {a, Reshape(numbers, {Size(a, 0), Size(numbers, kColumn)})},
               GatherAttrs{.offset_dims = {kColumn},
                           .collapsed_slice_dims = {kRow},
                           .start_index_map = {kRow},
                           .index_vector_dim = 2,
                           .slice_sizes = {1, 1, Size(a, kColumn)},
                           .operand_batching_dims = {0},
                           .indices_batching_dims = {0}});
}

Value Fold(Opcode opcode, Value x, const Dims& dimensions) {
  if (x.op == nullptr) return x;
  Dims dims = x.dims();
  for (int64_t dimension : dimensions) dims[dimension] = 1;
  if (opcode == Opcode::kAdd) return Reshape(Sum(x, dimensions), dims);
  HloComputation* combiner = MakeCombiner(x.op->parent().module(), opcode, x.type());
  const Value start = x.With(x.builder->Constant(IdentityOf(*combiner).value_or(Literal())));
  return Reshape(Apply(Opcode::kReduce, {x, start}, DimsAttrs{dimensions}, {combiner}), dims);
}

Value Diagonal(Value a) {
  const int64_t batch = Size(a, 0), rows = Size(a, kRow), columns = Size(a, kColumn);
  const int64_t end = (std::min(rows, columns) - 1) * (columns + 1) + 1;
  return Apply(Opcode::kSlice, {Reshape(a, {batch, rows * columns, 1})},
               SliceAttrs{{0, 0, 0}, {batch, end, 1}, {1, columns + 1, 1}});
}

}  // namespace kiln::formula
