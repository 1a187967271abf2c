#include "passes/expand/matrices.h"

#include <algorithm>
#include <limits>

#include "ir/dims.h"

namespace kiln::formula {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Value AsBatch(Value x) {
  Dims dims = x.dims();
  const Dims matrix(dims.end() - 2, dims.end());
  dims.resize(dims.size() - 2);
  return Reshape(Convert(x, AtLeastF32(x.type())), Join(Dims{Product(dims)}, matrix));
}

Value FromBatch(Value x, const Shape& shape) {
  return Convert(Reshape(x, shape.dims()), shape.type());
}

Value Conjugate(Value x) {
  if (!IsComplex(x.type())) return x;
  return Apply(Opcode::kComplex, {Apply(Opcode::kReal, {x}), -Apply(Opcode::kImag, {x})});
}

Value Stretch(Value x, const Dims& dims) {
  Dims kept;
  for (int64_t d = 0; d < std::min<int64_t>(x.rank(), dims.size()); ++d) {
    if (x.dims()[d] == dims[d]) kept.push_back(d);
  }
  return Broadcast(Reshape(x, Pick(dims, kept)), dims, kept);
}

Value RootOfPivot(Value pivot) {
  const Value real = Apply(Opcode::kReal, {pivot});
  return Convert(Select(real > 0, Sqrt(real), Like(real, kNan)), pivot.type());
}

// A matrix that is not positive definite gives NaN throughout.
Value Cholesky(Value a, bool lower, Value (*factor)(Value)) {
  const auto oriented = [&](Value x) { return lower ? x : Transposed(x); };
  const Value l = oriented(factor(oriented(AsBatch(a))));
  const int64_t n = Size(l, kRow);
  const Value last = Slice(Slice(l, kRow, n - 1, n), kColumn, n - 1, n);
  return FromBatch(Select(Stretch(Equal(last, last), l.dims()), l, Like(l, kNan)), a.shape());
}

// x op(a) = b is op(a)^T x^T = b^T, and an upper triangle is a lower one read backwards.
Value TriangularSolve(Value a, Value b, const TriangularSolveAttrs& attrs,
                      Value (*solve_lower)(Value, Value, bool)) {
  using Operation = TriangularSolveAttrs::Transpose;
  const Shape shape = b.shape();
  const bool transposed = (attrs.transpose_a != Operation::kNone) == attrs.left_side;
  auto in_order = [&](Value x, const Dims& dimensions) {
    return attrs.lower != transposed ? x : Apply(Opcode::kReverse, {x}, DimsAttrs{dimensions});
  };
  a = AsBatch(a);
  b = AsBatch(b);
  if (transposed) a = Transposed(a);
  if (attrs.transpose_a == Operation::kAdjoint) a = Conjugate(a);
  if (!attrs.left_side) b = Transposed(b);
  const Value x = in_order(
      solve_lower(in_order(a, {kRow, kColumn}), in_order(b, {kRow}), attrs.unit_diagonal), {kRow});
  return FromBatch(attrs.left_side ? x : Transposed(x), shape);
}

}  // namespace kiln::formula
