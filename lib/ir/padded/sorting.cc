// The ops that order elements, which must leave the padding last.
#include "ir/padded/padded.h"

namespace kiln::dynamic {
namespace {

// The masks tell a backend which rows and places it need not sort.
Values EachCropped(Values arrays, const Sizes& sizes) {
  for (Value& array : arrays) array = Cropped(array, sizes);
  return arrays;
}

Padded ByWholeRows(const Site& site, const Sizes& sizes) {
  const Value result = site.Apply();
  if (result.op == nullptr) return {result};
  const Values arrays = EachCropped(Results(result), sizes);
  return EachWith(result.shape().is_tuple() ? Tuple(site.builder, arrays) : arrays[0], sizes);
}

// Sorts along a short dimension. One more key, the first, marks the padding.
Values SortWithin(Values arrays, const Sizes& sizes, SortAttrs attrs, HloComputation* less) {
  if (less == nullptr) return arrays;
  const Value size = sizes.at(attrs.dimension);
  const Value zeros = formula::Zeros(*size.builder, arrays[0].shape().WithType(ElementType::kU8));
  const Value one = formula::Full(*size.builder, Shape(ElementType::kU8, {}), 1);
  arrays.push_back(Masked(zeros, {{attrs.dimension, size}}, one));
  std::vector<Shape> parameters;
  for (Value array : arrays) parameters.insert(parameters.end(), 2, Shape(array.type(), {}));
  HloComputation* padding_last = Function(size, "padding_last", parameters, [&](const Values& all) {
    const Value a = all[all.size() - 2], b = all.back();
    const Value is_less = Apply(Opcode::kCall, {all.begin(), all.end() - 2}, NoAttrs{}, {less});
    return (a < b) | (Equal(a, b) & is_less);
  });
  const Value sorted = Apply(Opcode::kSort, arrays, attrs, {padding_last});
  arrays.pop_back();
  for (size_t k = 0; k < arrays.size(); ++k) arrays[k] = Element(sorted, k);
  return EachCropped(arrays, sizes);
}

}  // namespace

Result Sort(const Site& site) {
  const auto& attrs = site.op.attrs<SortAttrs>();
  const Sizes sizes = CommonSizes(site.operands);
  if (!sizes.contains(attrs.dimension)) return ByWholeRows(site, sizes);
  return EachWith(AsResult(SortWithin(site.values(), sizes, attrs, site.op.callee())), sizes);
}

Result TopK(const Site& site) {
  const auto& attrs = site.op.attrs<TopKAttrs>();
  const auto& [x, sizes] = site.operands[0];
  const int64_t last = x.rank() - 1;
  if (!sizes.contains(last)) return ByWholeRows(site, sizes);

  const Shape element(x.type(), {}), index(ElementType::kS32, {});
  const CompareAttrs order{attrs.largest ? Comparison::kGt : Comparison::kLt, IsFloat(x.type())};
  HloComputation* ahead =
      Function(x, "ahead", {element, element, index, index},
               [&](const Values& all) { return Apply(Opcode::kCompare, {all[0], all[1]}, order); });
  const Value indices = formula::Iota(site.builder, x.shape().WithType(index.type()), last);
  Values best = SortWithin({x, indices}, sizes, {last, true}, ahead);
  for (Value& array : best) array = formula::Slice(array, last, 0, attrs.k);
  Sizes best_sizes = sizes;
  Shrink(best_sizes, last, Index(site.builder, attrs.k));
  return EachWith(AsResult(best), best_sizes);
}

}  // namespace kiln::dynamic
