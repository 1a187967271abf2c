// Products with ragged, scaled or sparse operands.
#include <algorithm>

#include "analysis/thresholds.h"
#include "ir/float_format.h"
#include "passes/expand/canonical.h"
#include "passes/expand/expand.h"
#include "passes/expand/expansions.h"
#include "passes/grouped_product.h"

namespace kiln::formula {
namespace {

Value Dot(Value lhs, Value rhs, const DotAttrs& attrs, ElementType type) {
  return lhs.With(lhs.builder->Dot(lhs.op, rhs.op, attrs, type));
}

int64_t PositionOf(const Dims& dims, int64_t value) {
  return std::find(dims.begin(), dims.end(), value) - dims.begin();
}

// The range of one group along a ragged dimension: scalars, or one for each outer index.
struct Group {
  Value begin, end;

  // `order[at]` is the ragged dimension of `x`, and those before it in `order` are the outer ones.
  Value Keep(Value x, const Dims& order, int64_t at, Value otherwise) const {
    if (x.op == nullptr) return x;
    const Dims outer = Pick(order, Sequence(0, begin.rank()));
    const Value position = Iota(*x.builder, x.shape().WithType(begin.type()), order[at]);
    const Value inside = (position >= Broadcast(begin, x.dims(), outer)) &
                         (position < Broadcast(end, x.dims(), outer));
    return Select(inside, x, otherwise);
  }
};

// Puts group `g`'s part of a ragged dot into `result`.
Value AddGroup(const Site& site, Value lhs, Value rhs, Value g, const Group& group, Value result) {
  const auto& [dot, lhs_ragged, rhs_group] = site.attrs<RaggedDotAttrs>();
  if (rhs_group.empty()) {
    const Dims lhs_order = Join(dot.lhs_batch, dot.lhs_contracting);
    const Dims rhs_order = Join(dot.rhs_batch, dot.rhs_contracting);
    const int64_t at = PositionOf(lhs_order, lhs_ragged[0]);
    const Value product =
        Dot(group.Keep(lhs, lhs_order, at, Zeros(*g.builder, lhs.shape())),
            group.Keep(rhs, rhs_order, at, Zeros(*g.builder, rhs.shape())), dot, result.type());
    return DynamicUpdateSlice(result, Stack({product}, 0), 0, g);
  }
  const Dims free = Complement(lhs.rank(), Join(dot.lhs_batch, dot.lhs_contracting));
  const Value product = Dot(lhs, DynamicSlice(rhs, rhs_group[0], g, 1), dot, result.type());
  return group.Keep(Reshape(product, result.dims()), Sequence(0, result.rank()),
                    PositionOf(Join(dot.lhs_batch, free), lhs_ragged[0]), result);
}

// Each scale applies to a block of consecutive elements.
Value Scaled(Value x, Value scale, ElementType type) {
  Dims blocked, mapping;
  for (int64_t d = 0; d < scale.rank(); ++d) {
    mapping.push_back(blocked.size());
    blocked.push_back(scale.dims()[d]);
    if (x.dims()[d] != scale.dims()[d]) blocked.push_back(x.dims()[d] / scale.dims()[d]);
  }
  const Value spread =
      Broadcast(Convert(scale, type), scale.rank() > 0 ? blocked : x.dims(), mapping);
  return Convert(x, type) * Reshape(spread, x.dims());
}

// The usual case: rows are ragged, and the groups' matrices are the right operand.
Value MultiplyByGroup(const Site& site) {
  const auto& [dot, lhs_ragged, rhs_group] = site.attrs<RaggedDotAttrs>();
  const Value x = Transpose(site.operand(0), {lhs_ragged[0], dot.lhs_contracting[0]});
  const Dims leading = {rhs_group[0], dot.rhs_contracting[0]};
  const Value matrices = Transpose(site.operand(1), Join(leading, Complement(3, leading)));
  const Value sizes = Max(Convert(site.operand(2), ElementType::kS64), 0), ends = RunningSum(sizes);
  const auto row = [&](Value at) {
    return Convert(Max(Min(at, static_cast<double>(x.dims()[0])), 0), ElementType::kS32);
  };
  return GroupedProduct(row(ends - sizes), row(ends), x, matrices, site.shape().type()).result;
}

}  // namespace

Expanded ExpandRaggedDot(const Site& site) {
  const auto& attrs = site.attrs<RaggedDotAttrs>();
  const Value lhs = site.operand(0), rhs = site.operand(1), sizes = site.operand(2);
  if (Contains(attrs.dot.lhs_batch, attrs.lhs_ragged[0])) {
    return Dot(lhs, rhs, attrs.dot, site.shape().type());
  }
  const Value zeros = Zeros(site.builder, site.shape());
  if (IsEmpty(sizes.shape())) return zeros;
  if (attrs.rhs_group.size() == 1 && attrs.dot.lhs_contracting.size() == 1 && lhs.rank() == 2 &&
      rhs.rank() == 3 && !IsEmpty(lhs.shape()) &&
      IndexType(lhs.shape().element_count() + sizes.shape().element_count() * kTallestGroupBlock) ==
          ElementType::kS32) {
    return MultiplyByGroup(site);
  }
  const int64_t last = sizes.rank() - 1;
  const Value first =
      Zeros(site.builder, Shape(ElementType::kS64, Pick(sizes.dims(), Sequence(0, last))));
  auto step = [&](Value g, const Values& state) {
    const Value size = SliceAt(DynamicSlice(state[2], last, g, 1), last, 0);
    const Group group = {state[3], state[3] + Max(Convert(size, ElementType::kS64), 0)};
    return Values{state[0], state[1], state[2], group.end,
                  AddGroup(site, state[0], state[1], g, group, state[4])};
  };
  return ForLoop(sizes.dims()[last], {lhs, rhs, sizes, first, zeros}, step).back();
}

Expanded ExpandScaledDot(const Site& site) {
  const ElementType type = site.shape().type();
  const ElementType wide = IsFloat(type) || IsComplex(type) ? AtLeastF32(type) : ElementType::kF64;
  return Convert(Dot(Scaled(site.operand(0), site.operand(2), wide),
                     Scaled(site.operand(1), site.operand(3), wide), site.attrs<DotAttrs>(), wide),
                 type);
}

// The operands are the stored elements, where each row starts, their columns and a dense array.
Expanded ExpandSparseProduct(const Site& site) {
  const Values in = site.operands();
  const Shape& shape = site.shape();
  if (in.size() != 4 || in[0].rank() != 1 || in[2].dims() != in[0].dims() || in[3].rank() == 0 ||
      shape.rank() != in[3].rank() || in[1].dims() != Dims{shape.dim(0) + 1} ||
      !IsInteger(in[1].type()) || !IsInteger(in[2].type()) ||
      !std::equal(shape.dims().begin() + 1, shape.dims().end(), in[3].dims().begin() + 1)) {
    return InvalidArgument("it needs three vectors and a dense array that fit its result");
  }
  if (IsEmpty(in[0].shape()) || IsEmpty(in[3].shape())) return Zeros(site.builder, shape);
  const int64_t width = Strides(shape.dims())[0];
  ElementType type = AtLeastF32(RealType(shape.type()));
  if (BitWidth(type) < 32) type = ElementType::kS32;
  const auto product = [&](Value values, Value dense) {
    const Values operands = {Convert(values, type), in[1], in[2],
                             Reshape(Convert(dense, type), {in[3].dims()[0], width})};
    return values.With(site.builder.Make(Opcode::kCustomCall, Shape(type, {shape.dim(0), width}),
                                         OpsOf(operands), CustomCallAttrs{kSparseProduct}));
  };
  if (!IsComplex(shape.type()))
    return Convert(Reshape(product(in[0], in[3]), shape.dims()), shape.type());
  const Value a = Apply(Opcode::kReal, {in[0]}), b = Apply(Opcode::kImag, {in[0]});
  const Value c = Apply(Opcode::kReal, {in[3]}), d = Apply(Opcode::kImag, {in[3]});
  const Values terms = {product(a, c), product(b, d), product(a, d), product(b, c)};
  return Reshape(Apply(Opcode::kComplex, {terms[0] - terms[1], terms[2] + terms[3]}), shape.dims());
}

}  // namespace kiln::formula
