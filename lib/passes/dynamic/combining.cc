// The ops that combine elements, which must not see the padding.
#include "passes/dynamic/padded.h"

namespace kiln::dynamic {
namespace {

// The operands of a reduction, with each array's init value beyond `sizes`.
Values MaskedWithInits(const Site& site, const Sizes& sizes) {
  Values operands = site.values();
  const size_t count = operands.size() / 2;
  for (size_t k = 0; k < count; ++k) operands[k] = Masked(operands[k], sizes, operands[count + k]);
  return operands;
}

// How many windows fit in `size`.
Value WindowCount(Value size, const WindowDim& window) {
  const Value dilated = Max((size - 1) * window.base_dilation + 1, 0);
  const int64_t span = (window.size - 1) * window.window_dilation + 1;
  return Max(dilated + (window.pad_low + window.pad_high - span + window.stride), 0) /
         window.stride;
}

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

Result Reduce(const Site& site) {
  const Dims& reduced = site.op.attrs<DimsAttrs>().dims;
  const Sizes sizes = CommonSizes(site.operands);
  return EachWith(site.Apply(MaskedWithInits(site, Only(sizes, reduced))),
                  Rearranged(sizes, Complement(site.operands[0].value.rank(), reduced)));
}

Result ReduceWindow(const Site& site) {
  Sizes sizes = CommonSizes(site.operands);
  const Value result = site.Apply(MaskedWithInits(site, sizes));
  for (auto& [d, size] : sizes) size = WindowCount(size, site.op.attrs<WindowAttrs>().window[d]);
  return EachWith(result, sizes);
}

// Both sides are masked, because the padding may hold infinities.
Result Dot(const Site& site) {
  const auto& dot = site.op.attrs<DotAttrs>();
  Padded lhs = site.operands[0], rhs = site.operands[1];
  const Dims lhs_paired = Join(dot.lhs_batch, dot.lhs_contracting);
  const Dims rhs_paired = Join(dot.rhs_batch, dot.rhs_contracting);
  for (size_t i = 0; i < lhs_paired.size(); ++i) {
    ShrinkTo(lhs.sizes, lhs_paired[i], rhs.sizes, rhs_paired[i]);
    if (lhs.is_short(lhs_paired[i])) rhs.sizes[rhs_paired[i]] = lhs.Size(lhs_paired[i]);
  }
  const Dims lhs_kept = Join(dot.lhs_batch, Complement(lhs.value.rank(), lhs_paired));
  Padded result{site.Apply({Zeroed(lhs.value, Only(lhs.sizes, dot.lhs_contracting)),
                            Zeroed(rhs.value, Only(rhs.sizes, dot.rhs_contracting))}),
                Rearranged(lhs.sizes, lhs_kept)};
  for (const auto& [d, size] : Rearranged(rhs.sizes, Complement(rhs.value.rank(), rhs_paired))) {
    result.sizes[std::ssize(lhs_kept) + d] = size;
  }
  return result;
}

Result Convolution(const Site& site) {
  const auto& conv = site.op.attrs<ConvolutionAttrs>();
  Padded input = site.operands[0];
  const Padded& kernel = site.operands[1];
  if (Only(kernel.sizes, {conv.kernel_input_feature}).size() != kernel.sizes.size()) {
    return Refuse(site, "window or number of output features");
  }
  ShrinkTo(input.sizes, conv.input_feature, kernel.sizes, conv.kernel_input_feature);
  if ((conv.feature_groups > 1 && input.is_short(conv.input_feature)) ||
      (conv.batch_groups > 1 && input.is_short(conv.input_batch))) {
    return Refuse(site, "dimension that is divided into groups");
  }
  Sizes kernel_sizes;
  ShrinkTo(kernel_sizes, conv.kernel_input_feature, input.sizes, conv.input_feature);
  const Sizes summed = Only(input.sizes, Join(conv.input_spatial, Dims{conv.input_feature}));
  Padded result{site.Apply({Zeroed(input.value, summed), Zeroed(kernel.value, kernel_sizes)})};
  ShrinkTo(result.sizes, conv.output_batch, input.sizes, conv.input_batch);
  for (size_t i = 0; i < conv.window.size(); ++i) {
    if (!input.is_short(conv.input_spatial[i])) continue;
    result.sizes[conv.output_spatial[i]] =
        WindowCount(input.Size(conv.input_spatial[i]), conv.window[i]);
  }
  return result;
}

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

Result Batched(const Site& site, int64_t core_rank) {
  const Sizes sizes = CommonSizes(site.operands);
  if (sizes.rbegin()->first >= site.op.shape().rank() - core_rank) {
    return Refuse(site, "dimension other than a batch dimension");
  }
  return Padded{site.Apply(), sizes};
}

}  // namespace kiln::dynamic
