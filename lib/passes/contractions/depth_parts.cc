#include "passes/contractions/depth_parts.h"

#include <algorithm>
#include <numeric>

#include "ir/dims.h"
#include "kiln/formula.h"

namespace kiln {
namespace {

using namespace formula;

// Makes a first batch dimension of `parts` runs of the contracting dimension `which`.
Value Dealt(Value x, int64_t parts, size_t which, Dims& contracting, Dims& batch) {
  const int64_t dim = contracting[which];
  Dims dims = x.dims();
  dims[dim] /= parts;
  x = Slice(x, dim, 0, dims[dim] * parts);
  dims.insert(dims.begin() + dim, parts);
  for (Dims* numbers : {&contracting, &batch}) {
    for (int64_t& number : *numbers) number += number >= dim ? 1 : 0;
  }
  batch.insert(batch.begin(), dim);
  return Reshape(x, dims);
}

// A weight gradient's depth is the batch, which stands where input features do. Its parts are
// groups.
void SplitConvolution(Builder& b, Op conv, int64_t parts) {
  ConvolutionAttrs attrs = conv->attrs<ConvolutionAttrs>();
  const int64_t in = attrs.kernel_input_feature, out = attrs.kernel_output_feature;
  Dims dims = conv->operand(1)->dims(), result = conv->dims();
  parts = std::gcd(parts, dims[in]);
  if (parts < 2 || attrs.feature_groups * attrs.batch_groups > 1) return;
  dims[in] /= parts;
  Dims split = dims, order = Complement(std::ssize(dims) + 1, {in});
  split.insert(split.begin() + in, parts);
  order.insert(order.begin() + out, in);
  dims[out] *= parts;
  const Value kernel = Reshape(Transpose(Reshape({&b, conv->operand(1)}, split), order), dims);
  attrs.feature_groups = parts;
  Op grouped = b.Convolution(conv->operand(0), kernel.op, attrs, conv->type());
  if (grouped == nullptr) return;
  grouped->set_source(conv->source());
  result.insert(result.begin() + attrs.output_feature, parts);
  conv->ReplaceAllUsesWith(Sum(Reshape({&b, grouped}, result), {attrs.output_feature}).op);
}

void SplitDot(Builder& b, Op dot, int64_t parts) {
  const DotAttrs& whole = dot->attrs<DotAttrs>();
  const Value left = {&b, dot->operand(0)}, right = {&b, dot->operand(1)};
  const Dims sizes = Pick(right.dims(), whole.rhs_contracting);
  const size_t which = std::ranges::find_if(sizes, [](int64_t n) { return n > 1; }) - sizes.begin();
  const int64_t size = sizes[which];
  parts = std::min(parts, size);
  // What is left over would be one more kernel.
  for (int64_t fewer = parts; size % parts != 0 && 4 * fewer > parts; fewer -= 2) {
    if (size % fewer == 0 && fewer > 1) parts = fewer;
  }

  const auto product = [&](Value x, Value y, const DotAttrs& attrs) {
    Op made = b.Dot(x.op, y.op, attrs, dot->type());
    if (made != nullptr) made->set_source(dot->source());
    return x.With(made);
  };
  DotAttrs attrs = whole;
  const Value x = Dealt(left, parts, which, attrs.lhs_contracting, attrs.lhs_batch);
  const Value y = Dealt(right, parts, which, attrs.rhs_contracting, attrs.rhs_batch);
  Value sum = Sum(product(x, y, attrs), {0});
  if (const int64_t taken = size - size % parts; taken < size) {
    const Value rest = Slice(left, whole.lhs_contracting[which], taken, size);
    sum = sum + product(rest, Slice(right, whole.rhs_contracting[which], taken, size), whole);
  }
  if (sum.op != nullptr) dot->ReplaceAllUsesWith(sum.op);
}

}  // namespace

void SplitDepth(Builder& b, Op contraction, int64_t parts) {
  if (parts > 1)
    (contraction->is(Opcode::kDot) ? SplitDot : SplitConvolution)(b, contraction, parts);
}

}  // namespace kiln
