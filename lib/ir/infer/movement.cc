#include <limits>

#include "ir/infer/rules.h"

namespace kiln::infer {

Result Iota(const OpView& op) {
  KILN_RETURN_IF_ERROR(
      CheckDimension("iota_dimension", op.attrs<IndexAttrs>().index, op.declared->rank()));
  return *op.declared;
}

Result Bitcast(const OpView& op) {
  KILN_REQUIRE(op.operand(0).byte_size() == op.declared->byte_size(), op.operand(0), " and ",
               *op.declared, " differ in their number of bytes");
  return *op.declared;
}

Result BitcastConvert(const OpView& op) {
  const ElementType from = op.operand(0).type(), to = op.declared->type();
  const int from_bits = BitWidth(from), to_bits = BitWidth(to);
  KILN_REQUIRE(IsComplex(from) == IsComplex(to) &&
                   (from == ElementType::kPred) == (to == ElementType::kPred) &&
                   (from_bits % to_bits == 0 || to_bits % from_bits == 0),
               "the bits of ", from, " cannot be read as ", to);
  Dims dims = op.operand(0).dims();
  if (from_bits > to_bits) dims.push_back(from_bits / to_bits);
  if (from_bits < to_bits) {
    KILN_REQUIRE(!dims.empty() && dims.back() == to_bits / from_bits, "to be read as ", to, ", ",
                 op.operand(0), " must end in a dimension of size ", to_bits / from_bits);
    dims.pop_back();
  }
  return Shape(to, dims);
}

Result Reshape(const OpView& op) {
  KILN_REQUIRE(op.operand(0).element_count() == op.declared->element_count(), op.operand(0),
               " and ", *op.declared, " differ in their number of elements");
  return op.declared->WithType(op.operand(0).type());
}

Result DynamicReshape(const OpView& op) {
  KILN_REQUIRE(op.count() == 1 + op.declared->rank(), "found ", op.count(),
               " operands but needs an array and ", op.declared->rank(), " sizes");
  for (int64_t i = 1; i < op.count(); ++i) {
    KILN_RETURN_IF_ERROR(CheckSame("a size", op.operand(i), ScalarOf(ElementType::kS32)));
  }
  return Reshape(op);
}

Result DimensionSize(const OpView& op) {
  const Shape& x = op.operand(0);
  const int64_t dimension = op.attrs<IndexAttrs>().index;
  KILN_RETURN_IF_ERROR(CheckDimension("dimension", dimension, x.rank()));
  KILN_REQUIRE(x.dim(dimension) <= std::numeric_limits<int32_t>::max(), "the size ",
               x.dim(dimension), " does not fit in s32");
  if (op.opcode == Opcode::kGetDimensionSize) return ScalarOf(ElementType::kS32);
  KILN_RETURN_IF_ERROR(CheckSame("the size", op.operand(1), ScalarOf(ElementType::kS32)));
  return x.WithDynamic(dimension);
}

Result Mask(const OpView& op) {
  KILN_REQUIRE(op.count() == 2 || op.count() == 3, "found ", op.count(),
               " operands but needs an array, a size and perhaps a fill");
  const Shape& x = op.operand(0);
  KILN_RETURN_IF_ERROR(CheckDimension("dimension", op.attrs<IndexAttrs>().index, x.rank()));
  KILN_RETURN_IF_ERROR(CheckSame("the size", op.operand(1), ScalarOf(ElementType::kS64)));
  if (op.count() == 3)
    KILN_RETURN_IF_ERROR(CheckSame("the fill", op.operand(2), ScalarOf(x.type())));
  return x;
}

Result Broadcast(const OpView& op) {
  const Dims& mapping = op.attrs<DimsAttrs>().dims;
  KILN_RETURN_IF_ERROR(CheckDimensions("dimensions", mapping, op.declared->rank()));
  KILN_REQUIRE(Pick(op.declared->dims(), mapping) == op.operand(0).dims(), "dimensions ", mapping,
               " of ", *op.declared, " do not have the sizes of ", op.operand(0));
  return op.declared->WithType(op.operand(0).type());
}

Result Reverse(const OpView& op) {
  KILN_RETURN_IF_ERROR(
      CheckDimensions("dimensions", op.attrs<DimsAttrs>().dims, op.operand(0).rank()));
  return op.operand(0);
}

Result Shuffle(const OpView& op) {
  const auto& [dims, shifts] = op.attrs<ShuffleAttrs>();
  KILN_RETURN_IF_ERROR(CheckDimensions("dimensions", dims, op.operand(0).rank()));
  KILN_REQUIRE(shifts.size() == dims.size(), "dimensions ", dims, " need a shift each, not ",
               shifts);
  return op.operand(0);
}

Result Transpose(const OpView& op) {
  const Shape& x = op.operand(0);
  const Dims& permutation = op.attrs<DimsAttrs>().dims;
  KILN_RETURN_IF_ERROR(CheckDimensions("dimensions", permutation, x.rank()));
  KILN_REQUIRE(std::ssize(permutation) == x.rank(), "dimensions ", permutation,
               " are not a permutation of those of ", x);
  return Shape(x.type(), Pick(x.dims(), permutation));
}

Result Slice(const OpView& op) {
  const Shape& x = op.operand(0);
  const auto& [starts, limits, strides] = op.attrs<SliceAttrs>();
  for (const Dims* list : {&starts, &limits, &strides}) {
    KILN_REQUIRE(std::ssize(*list) == x.rank(), "the slice has ", std::ssize(*list),
                 " dimensions but its operand is ", x);
  }
  Dims dims;
  for (int64_t i = 0; i < x.rank(); ++i) {
    KILN_REQUIRE(0 <= starts[i] && starts[i] <= limits[i] && limits[i] <= x.dim(i), "the range [",
                 starts[i], ":", limits[i], "] is not within dimension ", i, " of ", x);
    KILN_RETURN_IF_ERROR(CheckExtent("the stride", strides[i], 1));
    dims.push_back(CeilDiv(limits[i] - starts[i], strides[i]));
  }
  return Shape(x.type(), dims);
}

Result Pad(const OpView& op) {
  const Shape& x = op.operand(0);
  const std::vector<Padding>& padding = op.attrs<PadAttrs>().padding;
  KILN_RETURN_IF_ERROR(CheckSame("the padding value", op.operand(1), ScalarOf(x.type())));
  KILN_REQUIRE(std::ssize(padding) == x.rank(), "the padding has ", std::ssize(padding),
               " dimensions but its operand is ", x);
  Dims dims(x.rank());
  for (int64_t i = 0; i < x.rank(); ++i) {
    const auto& [low, high, interior] = padding[i];
    KILN_RETURN_IF_ERROR(CheckExtent("the interior padding", interior, 0));
    KILN_ASSIGN_OR_RETURN(dims[i], PaddedSize(x.dim(i), interior + 1, low, high));
    KILN_REQUIRE(dims[i] >= 0, "padding leaves dimension ", i, " of ", x, " with size ", dims[i]);
  }
  return Shape(x.type(), dims);
}

Result Concatenate(const OpView& op) {
  KILN_REQUIRE(op.count() > 0, "there is nothing to concatenate");
  const Shape& first = op.operand(0);
  const int64_t dimension = op.attrs<IndexAttrs>().index;
  KILN_RETURN_IF_ERROR(CheckDimension("dimension", dimension, first.rank()));
  const Dims others = Complement(first.rank(), {dimension});
  Dims dims = first.dims();
  for (int64_t i = 1; i < op.count(); ++i) {
    const Shape& next = op.operand(i);
    KILN_REQUIRE(next.type() == first.type() && next.rank() == first.rank() &&
                     Pick(next.dims(), others) == Pick(dims, others),
                 first, " and ", next, " cannot be joined along dimension ", dimension);
    dims[dimension] += next.dim(dimension);
    KILN_RETURN_IF_ERROR(CheckExtent("the joined size", dims[dimension], 0));
  }
  return Shape(first.type(), dims);
}

}  // namespace kiln::infer
