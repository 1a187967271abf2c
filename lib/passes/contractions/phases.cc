#include "passes/contractions/phases.h"

#include <algorithm>

#include "ir/dims.h"
#include "kiln/builder.h"
#include "passes/match.h"

namespace kiln {
namespace {

// Each phase is a kernel to compile.
constexpr int64_t kMostPhases = 16;

// Along one dimension: output d * j + phase is the sum over m of input[j + shift + m] times
// kernel[first_tap + d * m].
struct Phase {
  Phase(const WindowDim& w, int64_t phase)
      : first_tap(FloorMod(w.pad_low - phase, w.base_dilation)),
        taps(CeilDiv(w.size - first_tap, w.base_dilation)),
        shift((phase + first_tap - w.pad_low) / w.base_dilation) {}
  int64_t first_tap, taps, shift;
};

class Splitter {
 public:
  Splitter(Builder& b, Op conv, bool weights_are_finite)
      : b_(b),
        conv_(conv),
        attrs_(conv->attrs<ConvolutionAttrs>()),
        is_finite_(weights_are_finite) {
    Dims reversed;
    std::vector<Padding> padding(conv->shape().rank());
    for (size_t i = 0; i < attrs_.window.size(); ++i) {
      const WindowDim& w = attrs_.window[i];
      if (w.reversed) reversed.push_back(attrs_.kernel_spatial[i]);
      counts_.push_back(CeilDiv(conv->dims()[attrs_.output_spatial[i]], w.base_dilation));
      int64_t low = 0, end = 0;
      for (int64_t r = 0; r < w.base_dilation; ++r) {
        const Phase phase(w, r);
        low = std::max(low, -phase.shift);
        end = std::max(end, counts_[i] + phase.shift + phase.taps - 1);
      }
      const int64_t size = conv->operand(0)->dims()[attrs_.input_spatial[i]];
      padding[attrs_.input_spatial[i]] = {low, std::max<int64_t>(end - size, 0)};
      lows_.push_back(low);
    }
    input_ = b.Pad(conv->operand(0), b.Full(Shape(conv->operand(0)->type(), {}), 0), padding);
    kernel_ = reversed.empty() ? conv->operand(1) : b.Reverse(conv->operand(1), reversed);
  }

  // All outputs that have the given phases along the first dimensions.
  Op Interleaved(const std::vector<Phase>& phases = {}) {
    const size_t i = phases.size();
    if (i == attrs_.window.size()) return Convolve(phases);
    const int64_t dim = attrs_.output_spatial[i], spread = attrs_.window[i].base_dilation;
    Ops parts;
    Dims dims;
    for (int64_t r = 0; r < spread; ++r) {
      Op part = Interleaved(Join(phases, std::vector{Phase(attrs_.window[i], r)}));
      if (spread == 1 || part == nullptr) return part;
      dims = part->dims();
      dims.insert(dims.begin() + dim + 1, 1);
      parts.push_back(b_.Reshape(part, dims));
    }
    dims.erase(dims.begin() + dim + 1);
    dims[dim] *= spread;
    Op all = b_.Reshape(b_.Concatenate(parts, dim + 1), dims);
    if (all == nullptr || dims[dim] == conv_->dims()[dim]) return all;
    SliceAttrs wanted = WholeSlice(all->dims());
    wanted.limits[dim] = conv_->dims()[dim];
    return b_.Slice(all, wanted);
  }

 private:
  Op Convolve(const std::vector<Phase>& phases) {
    if (!b_.status().ok()) return nullptr;
    ConvolutionAttrs attrs = attrs_;
    SliceAttrs read = WholeSlice(input_->dims()), taps = WholeSlice(kernel_->dims());
    Dims dims = conv_->dims();
    bool has_taps = true;
    for (size_t i = 0; i < phases.size(); ++i) {
      const int64_t dim = attrs.input_spatial[i];
      read.starts[dim] = lows_[i] + phases[i].shift;
      read.limits[dim] = read.starts[dim] + counts_[i] + phases[i].taps - 1;
      taps.starts[attrs.kernel_spatial[i]] = phases[i].first_tap;
      taps.strides[attrs.kernel_spatial[i]] = attrs.window[i].base_dilation;
      attrs.window[i] = {.size = phases[i].taps};
      dims[attrs.output_spatial[i]] = counts_[i];
      has_taps &= phases[i].taps > 0;
    }
    Op sums = has_taps ? b_.Convolution(b_.Slice(input_, read), b_.Slice(kernel_, taps), attrs,
                                        conv_->type())
                       : b_.Full(Shape(conv_->type(), dims), 0);
    if (sums != nullptr) sums->set_source(conv_->source());
    return is_finite_ ? sums
                      : b_.Add(sums, b_.Broadcast(OtherTaps(phases), dims, {attrs.output_feature}));
  }

  // For each feature, what the other taps add: zero times their weights, which may be NaN.
  Op OtherTaps(const std::vector<Phase>& phases) {
    const Dims kept = Join(attrs_.kernel_spatial, Dims{attrs_.kernel_output_feature});
    const ElementType type = conv_->type();
    HloComputation* add = MakeCombiner(conv_->parent().module(), Opcode::kAdd, type);
    Op zero = b_.Full(Shape(type, {}), 0);
    if (tap_zeros_ == nullptr) {
      Op products =
          b_.Multiply(b_.Convert(kernel_, type), b_.Full(kernel_->shape().WithType(type), 0));
      tap_zeros_ =
          b_.Reduce({b_.Transpose(products, Join(Dims{attrs_.kernel_input_feature}, kept))}, {zero},
                    {0}, add);
    }
    Literal is_other(Shape(ElementType::kPred, Pick(kernel_->dims(), attrs_.kernel_spatial)));
    const Dims &sizes = is_other.shape().dims(), strides = Strides(sizes);
    for (int64_t tap = 0; tap < Product(sizes); ++tap) {
      for (size_t i = 0; i < phases.size(); ++i) {
        if (tap / strides[i] % sizes[i] % attrs_.window[i].base_dilation != phases[i].first_tap)
          is_other.SetInteger(tap, 1);
      }
    }
    const Dims spatial = Sequence(0, sizes.size());
    Op others = b_.Select(b_.Broadcast(b_.Constant(is_other), tap_zeros_->dims(), spatial),
                          tap_zeros_, b_.Full(tap_zeros_->shape(), 0));
    return b_.Reduce({others}, {zero}, spatial, add);
  }

  Builder& b_;
  Op conv_;
  const ConvolutionAttrs attrs_;
  bool is_finite_;
  Dims counts_, lows_;
  Op input_, kernel_, tap_zeros_ = nullptr;
};

}  // namespace

void SplitIntoPhases(Builder& b, Op convolution, bool weights_are_finite) {
  int64_t phases = 1;
  for (const WindowDim& w : convolution->attrs<ConvolutionAttrs>().window) {
    if (w.stride != 1 || w.window_dilation != 1 || w.base_dilation > kMostPhases) return;
    phases *= w.base_dilation;
    if (phases > kMostPhases) return;
  }
  if (phases == 1) return;
  if (Op split = Splitter(b, convolution, weights_are_finite).Interleaved())
    convolution->ReplaceAllUsesWith(split);
}

}  // namespace kiln
