// Products with ragged, scaled or sparse operands.
#include <algorithm>
#include <bit>

#include "passes/expand/canonical.h"
#include "passes/expand/expansions.h"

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

// For each stored element, the last row that starts at or before it, by binary search.
Value RowsOfElements(Value row_starts, int64_t elements) {
  const int64_t size = row_starts.dims()[0];
  const Value element = Iota(*row_starts.builder, Shape(ElementType::kS64, {elements}), 0);
  Value row = Like(element, -1);
  for (int64_t step = std::bit_floor<uint64_t>(size); step > 0; step /= 2) {
    const Value further = row + step;
    const Value start = Convert(TakeRows(row_starts, further), ElementType::kS64);
    row = Select((further < size) & (start <= element), further, row);
  }
  return row;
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
  const int64_t last = sizes.rank() - 1;
  const Value first =
      Zeros(site.builder, Shape(ElementType::kS64, Pick(sizes.dims(), Sequence(0, last))));
  auto step = [&](Value g, const Values& state) {
    const Value size = SliceAt(DynamicSlice(state[2], last, g, 1), last, 0);
    const Group group = {state[3], state[3] + Convert(size, ElementType::kS64)};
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
  if (in.size() != 4 || in[0].rank() != 1 || in[1].rank() != 1 || in[2].dims() != in[0].dims() ||
      in[3].rank() == 0 || site.shape().rank() != in[3].rank()) {
    return InvalidArgument("it needs three vectors and a dense array");
  }
  const Value zeros = Zeros(site.builder, site.shape());
  if (IsEmpty(in[3].shape())) return zeros;
  const Value dense = TakeRows(in[3], in[2]);
  const ScatterAttrs attrs = {.update_window_dims = Sequence(1, in[3].rank()),
                              .inserted_window_dims = {0},
                              .scatter_dims_to_operand_dims = {0},
                              .index_vector_dim = 1};
  const Value products = Broadcast(in[0], dense.dims(), {0}) * dense;
  return Apply(Opcode::kScatter, {zeros, RowsOfElements(in[1], in[0].dims()[0]), products}, attrs,
               {MakeCombiner(site.instruction.parent().module(), Opcode::kAdd, zeros.type())});
}

}  // namespace kiln::formula
