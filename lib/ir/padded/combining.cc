// The ops that combine elements, which must not see the padding.
#include "ir/combiner.h"
#include "ir/padded/padded.h"

namespace kiln::dynamic {
namespace {

// The operands of a reduction, with what changes nothing beyond `sizes`.
Values MaskedWithInits(const Site& site, const Sizes& sizes) {
  Values operands = site.values();
  const size_t count = operands.size() / 2;
  const std::optional<Literal> identity = IdentityOf(*site.op.callee());
  for (size_t k = 0; k < count && !sizes.empty(); ++k) {
    const Value init = operands[count + k];
    operands[k] =
        Masked(operands[k], sizes, identity ? init.With(site.builder.Constant(*identity)) : init);
  }
  return operands;
}

// Whether a window may hang over the end of its operand.
bool PassesEnd(const WindowDim& window) { return window.pad_high > 0; }

// How many windows fit in `size`.
Value WindowCount(Value size, const WindowDim& window) {
  const Value dilated = Max((size - 1) * window.base_dilation + 1, 0);
  const int64_t span = (window.size - 1) * window.window_dilation + 1;
  return Max(dilated + (window.pad_low + window.pad_high - span + window.stride), 0) /
         window.stride;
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
  const Window& window = site.op.attrs<WindowAttrs>().window;
  Sizes exposed = sizes;
  std::erase_if(exposed, [&](const auto& each) { return !PassesEnd(window[each.first]); });
  const Value result = site.Apply(MaskedWithInits(site, exposed));
  for (auto& [d, size] : sizes) size = WindowCount(size, window[d]);
  return EachWith(result, sizes);
}

Result SelectAndScatter(const Site& site) {
  const Sizes sizes = CommonSizes(site.operands);
  for (const auto& [d, size] : sizes) {
    if (site.op.attrs<WindowAttrs>().window[d] != WindowDim())
      return Refuse(site, "dimension that its window moves along");
  }
  return Padded{site.Apply(), sizes};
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
  Sizes summed = Only(input.sizes, {conv.input_feature});
  for (size_t i = 0; i < conv.window.size(); ++i) {
    if (PassesEnd(conv.window[i]))
      ShrinkTo(summed, conv.input_spatial[i], input.sizes, conv.input_spatial[i]);
  }
  Padded result{site.Apply({Zeroed(input.value, summed), Zeroed(kernel.value, kernel_sizes)})};
  ShrinkTo(result.sizes, conv.output_batch, input.sizes, conv.input_batch);
  for (size_t i = 0; i < conv.window.size(); ++i) {
    if (!input.is_short(conv.input_spatial[i])) continue;
    result.sizes[conv.output_spatial[i]] =
        WindowCount(input.Size(conv.input_spatial[i]), conv.window[i]);
  }
  return result;
}

Result Batched(const Site& site, int64_t core_rank) {
  const Sizes sizes = CommonSizes(site.operands);
  if (sizes.rbegin()->first >= site.op.shape().rank() - core_rank) {
    return Refuse(site, "dimension other than a batch dimension");
  }
  Values operands;
  for (const Padded& x : site.operands) operands.push_back(Cropped(x.value, x.sizes));
  return Padded{InChunks(site.Apply(operands), sizes), sizes};
}

}  // namespace kiln::dynamic
