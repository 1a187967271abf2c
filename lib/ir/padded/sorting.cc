// The ops that order elements, which must leave the padding last.
#include "ir/padded/padded.h"

namespace kiln::dynamic {
namespace {

// Sorts along a dimension of `size`. The padding stays at the end.
Values SortWithin(Values arrays, Value size, SortAttrs attrs, HloComputation* less) {
  if (less == nullptr) return arrays;
  arrays.push_back(Within(*size.builder, arrays[0].dims(), {{attrs.dimension, size}}));
  std::vector<Shape> parameters;
  for (Value array : arrays) parameters.insert(parameters.end(), 2, Shape(array.type(), {}));
  HloComputation* padding_last = Function(size, "padding_last", parameters, [&](const Values& all) {
    const Value a_counts = all[all.size() - 2], b_counts = all.back();
    return a_counts &
           (~b_counts | Apply(Opcode::kCall, {all.begin(), all.end() - 2}, NoAttrs{}, {less}));
  });
  const Value sorted = Apply(Opcode::kSort, arrays, attrs, {padding_last});
  arrays.pop_back();
  for (size_t k = 0; k < arrays.size(); ++k) arrays[k] = Element(sorted, k);
  return arrays;
}

}  // namespace

Result Sort(const Site& site) {
  const auto& attrs = site.op.attrs<SortAttrs>();
  const Sizes sizes = CommonSizes(site.operands);
  if (!sizes.contains(attrs.dimension)) return EachWith(site.Apply(), sizes);
  return EachWith(
      AsResult(SortWithin(site.values(), sizes.at(attrs.dimension), attrs, site.op.callee())),
      sizes);
}

Result TopK(const Site& site) {
  const auto& attrs = site.op.attrs<TopKAttrs>();
  const auto& [x, sizes] = site.operands[0];
  const int64_t last = x.rank() - 1;
  if (!sizes.contains(last)) return EachWith(site.Apply(), sizes);

  const Shape element(x.type(), {}), index(ElementType::kS32, {});
  const CompareAttrs order{attrs.largest ? Comparison::kGt : Comparison::kLt, IsFloat(x.type())};
  HloComputation* ahead =
      Function(x, "ahead", {element, element, index, index},
               [&](const Values& all) { return Apply(Opcode::kCompare, {all[0], all[1]}, order); });
  const Value indices = formula::Iota(site.builder, x.shape().WithType(index.type()), last);
  Values best = SortWithin({x, indices}, sizes.at(last), {last, true}, ahead);
  for (Value& array : best) array = formula::Slice(array, last, 0, attrs.k);
  Sizes best_sizes = sizes;
  Shrink(best_sizes, last, Index(site.builder, attrs.k));
  return EachWith(AsResult(best), best_sizes);
}

}  // namespace kiln::dynamic
