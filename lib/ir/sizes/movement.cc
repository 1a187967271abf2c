// The ops, other than reshapes, that are told sizes.
#include <algorithm>

#include "ir/combiner.h"
#include "ir/padded/padded.h"
#include "ir/shape_inference.h"
#include "ir/sizes/builder.h"
#include "ir/sizes/limits.h"
#include "ir/status.h"

namespace kiln {
namespace {

using formula::Value, formula::Values;

bool AreConstant(const SizeList& sizes) { return Sized{.dims = sizes}.is_static(); }

absl::Status CheckCounts(size_t rank, std::initializer_list<size_t> counts) {
  for (size_t count : counts) {
    if (count != rank)
      return InvalidArgument("it has ", count, " numbers for ", rank, " dimensions");
  }
  return absl::OkStatus();
}

bool AreModest(const Dims& numbers, int64_t least) {
  return std::ranges::all_of(numbers, [&](int64_t n) { return n >= least && n < 1 << 30; });
}

// As a producer simplifies it, which takes no symbol to be 0.
Size WithPositiveSymbols(const Size& size) {
  std::map<std::string, Size> positive;
  for (const Size& symbol : size.Symbols()) {
    const auto [least, most] = symbol.range();
    const std::string name = symbol.ToString();
    positive[name] = least == 0 ? Size::Symbol(name, {1, most}) : symbol;
  }
  return size.Fold<Size>(
      std::identity(), [&](const std::string& name) { return positive.at(name); },
      [](Size::Operation operation, const Size& a, const Size& b) {
        using enum Size::Operation;
        if (operation == kAdd || operation == kMultiply) return operation == kAdd ? a + b : a * b;
        if (operation == kFloorDivide) return FloorDiv(a, b);
        return operation == kMin ? Min(a, b) : Max(a, b);
      });
}

}  // namespace

Sized SymbolicBuilder::Iota(ElementType type, const SizeList& dims, int64_t dimension) {
  if (!Admit(dims)) return {{&builder_}};
  Sized x = {formula::Iota(builder_, Shape(type, BoundsOf(dims)), dimension), dims};
  for (int64_t d : Complement(std::ssize(dims), {dimension})) x.repeats.insert(d);
  return x;
}

Sized SymbolicBuilder::Broadcast(Sized x, const SizeList& dims, const Dims& mapping) {
  status_.Update(CheckCounts(x.dims.size(), {mapping.size()}));
  if (!Admit(dims)) return {{&builder_}};
  Sized result = {.dims = dims};
  Dims kept;
  for (int64_t d = 0; d < std::ssize(mapping); ++d) {
    if (mapping[d] < 0 || mapping[d] >= std::ssize(dims))
      return Fail(InvalidArgument("the result has no dimension ", mapping[d]));
    const Size& size = dims[mapping[d]];
    if (x.dims[d] == 1 && size != 1) continue;
    kept.push_back(d);
    if (x.dims[d] != size) x = Unjoin(x, d);
    RequireEqual(std::exchange(x.dims[d], size), size);
    if (x.joined.contains(d)) result.joined[mapping[d]] = x.joined.at(d);
  }
  const Value source =
      formula::Reshape(Within(x.value, x.dims).value, BoundsOf(Pick(x.dims, kept)));
  result.value = formula::Broadcast(source, BoundsOf(dims), Pick(mapping, kept));
  std::erase_if(kept, [&](int64_t d) { return x.repeats.contains(d); });
  for (int64_t d : Complement(std::ssize(dims), Pick(mapping, kept))) result.repeats.insert(d);
  return result;
}

Sized SymbolicBuilder::Slice(Sized x, const SizeList& starts, const SizeList& limits,
                             const Dims& strides) {
  const int64_t rank = std::ssize(x.dims);
  status_.Update(CheckCounts(rank, {starts.size(), limits.size(), strides.size()}));
  if (!AreModest(strides, 1)) return Fail(InvalidArgument("a stride is out of range"));
  if (!status().ok()) return {{&builder_}};
  SizeList spans, counts;
  for (int64_t d = 0; d < rank; ++d) {
    spans.push_back(limits[d] - starts[d]);
    counts.push_back(FloorDiv(spans[d] + (strides[d] - 1), strides[d]));
    if (starts[d] != 0 || counts[d] != x.dims[d]) x = Unjoin(x, d);
    Require(starts[d]);
    Require(x.dims[d] - limits[d]);
  }
  if (!Admit(spans)) return {{&builder_}};

  Value value = AreConstant(starts) ? x.value : Cropped(x);
  SliceAttrs slice = {Dims(rank), {}, strides};
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t room = BoundOf(x.dims[d]), span = std::min(BoundOf(spans[d]), room);
    if (const std::optional<int64_t> start = starts[d].constant()) {
      slice.starts[d] = *start;
    } else {
      // The window of the bound may hang over the end.
      const int64_t last = std::min(BoundOf(starts[d]), BoundOf(x.dims[d] - spans[d]));
      if (last + span > room) value = PadWithZeros(value, d, 0, last + span - room);
      value = DynamicSlice(value, d, scalars_.Emit(starts[d]), span);
    }
    slice.limits.push_back(std::min(slice.starts[d] + span, room));
  }
  Sized result = Within(formula::Apply(Opcode::kSlice, {value}, slice), counts);
  result.joined = x.joined;
  return result;
}

// Padding that varies is the most that it may be, and then a slice.
Sized SymbolicBuilder::Pad(Sized x, const Sized& fill, const SizeList& low, const SizeList& high,
                           const Dims& interior) {
  const int64_t rank = std::ssize(x.dims);
  status_.Update(CheckCounts(rank, {low.size(), high.size(), interior.size()}));
  if (!AreModest(interior, 0) || !std::ranges::all_of(Join(low, high), IsManageable))
    return Fail(InvalidArgument("a padding is out of range"));
  if (!status().ok()) return {{&builder_}};
  PadAttrs most;
  SizeList starts, limits;
  for (int64_t d = 0; d < rank; ++d) {
    const Padding& padding =
        most.padding.emplace_back(low[d].range().most, high[d].range().most, interior[d]);
    starts.push_back(padding.low - low[d]);
    limits.push_back(x.dims[d] + Max(x.dims[d] - 1, 0) * interior[d] + padding.low + high[d]);
  }
  x = Apply(Opcode::kPad, {x, fill}, most);
  return AreConstant(Join(low, high)) ? x : Slice(x, starts, limits, Dims(rank, 1));
}

Sized SymbolicBuilder::Gather(Sized x, Sized indices, GatherAttrs attrs,
                              const SizeList& slice_sizes) {
  const int64_t rank = std::ssize(x.dims);
  status_.Update(CheckCounts(rank, {slice_sizes.size()}));
  if (!Admit(slice_sizes)) return {{&builder_}};
  attrs.slice_sizes = BoundsOf(slice_sizes);
  const Dims window =
      Complement(rank, Join(attrs.collapsed_slice_dims, attrs.operand_batching_dims));
  status_.Update(CheckCounts(window.size(), {attrs.offset_dims.size()}));
  for (int64_t d = 0; d < rank; ++d) {
    if (Contains(window, d) || indices.is_static()) Require(x.dims[d] - slice_sizes[d]);
    if (slice_sizes[d] != x.dims[d]) x = Unjoin(x, d);
  }
  if (!status().ok()) return {{&builder_}};

  // The rule takes a window to be as long as its bound, so it is given room for that.
  SizeList slack;
  for (int64_t d : attrs.start_index_map)
    slack.push_back(d >= 0 && d < rank ? Max(x.dims[d] - slice_sizes[d], 0) : 0);
  bool has_room = true;
  for (int64_t d : window) {
    const bool is_indexed = Contains(attrs.start_index_map, d);
    const int64_t room =
        (is_indexed ? BoundOf(x.dims[d] - slice_sizes[d]) : 0) + attrs.slice_sizes[d];
    if (slice_sizes[d] == x.dims[d] || (slice_sizes[d].constant() && room <= BoundOf(x.dims[d])))
      continue;
    has_room &= !is_indexed;
    x.value = Cropped(x);
    x.dims[d] = room;
    x.value = Within(x.value, x.dims).value;
  }
  if (!has_room && attrs.index_vector_dim >= 0 && attrs.index_vector_dim <= indices.value.rank()) {
    Values limits;
    for (const Size& each : slack) limits.push_back(scalars_.Emit(each));
    indices.value = dynamic::ClampIndices(
        indices.value,
        dynamic::LimitOfEachIndex(limits, indices.value.dims(), attrs.index_vector_dim));
  }
  Sized result = Apply(Opcode::kGather, {x, indices}, attrs);
  if (!status().ok()) return result;
  for (size_t i = 0; i < window.size(); ++i)
    result.dims[attrs.offset_dims[i]] = slice_sizes[window[i]];
  result.value = Within(result.value, result.dims).value;
  return result;
}

Sized SymbolicBuilder::TopK(const Sized& x, const Size& k, bool largest) {
  if (x.dims.empty()) return Fail(InvalidArgument("it needs an array, not a scalar"));
  Require(x.dims.back() - k);
  Sized best =
      Apply(Opcode::kTopK, {x}, TopKAttrs{std::min(BoundOf(k), BoundOf(x.dims.back())), largest});
  for (Sized& each : best.elements) {
    each.dims.back() = k;
    each = Within(each.value, each.dims);
  }
  return best;
}

Sized SymbolicBuilder::Convolution(Sized input, const Sized& kernel, ConvolutionAttrs attrs,
                                   const SizeList& low, const SizeList& high, ElementType type) {
  const int64_t rank = std::ssize(input.dims);
  status_.Update(CheckCounts(
      attrs.window.size(),
      {low.size(), high.size(), attrs.input_spatial.size(), attrs.kernel_spatial.size()}));
  status_.Update(CheckCounts(rank, {kernel.dims.size(), attrs.window.size() + 2}));
  const auto is_dimension = [&](int64_t d) { return d >= 0 && d < rank; };
  if (!std::ranges::all_of(Join(attrs.input_spatial, attrs.kernel_spatial), is_dimension))
    return Fail(InvalidArgument("a spatial dimension is out of range"));
  if (!status().ok()) return {{&builder_}};
  SizeList before(rank), after(rank);
  Dims between(rank);
  const bool is_fixed = AreConstant(Join(low, high));
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    WindowDim& window = attrs.window[i];
    const int64_t d = attrs.input_spatial[i];
    window.size = BoundOf(kernel.dims[attrs.kernel_spatial[i]]);
    window.pad_low = is_fixed ? *low[i].constant() : 0;
    window.pad_high = is_fixed ? *high[i].constant() : 0;
    if (is_fixed) continue;
    before[d] = low[i];
    after[d] = high[i];
    between[d] = std::exchange(window.base_dilation, 1) - 1;
  }
  if (!is_fixed) {
    const Value zero = formula::Zeros(builder_, Shape(input.value.type(), {}));
    input = Pad(input, {zero}, before, after, between);
  }
  return Apply(Opcode::kConvolution, {input, kernel}, attrs, {}, type);
}

Sized SymbolicBuilder::ReduceWindow(std::vector<Sized> operands, Window window,
                                    const SizeList& sizes, const SizeList& low,
                                    const SizeList& high, HloComputation* reducer) {
  const size_t count = operands.size() / 2, rank = window.size();
  if (count == 0) return Fail(InvalidArgument("it needs arrays and their initial values"));
  const SizeList dims = operands[0].dims;
  status_.Update(CheckCounts(rank, {dims.size(), sizes.size(), low.size(), high.size()}));
  if (!Admit(sizes)) return {{&builder_}};
  SizeList before(rank), after(rank), positions(rank);
  Dims between(rank);
  for (size_t d = 0; d < rank; ++d) {
    WindowDim& w = window[d];
    if (!AreModest({w.stride, w.base_dilation, w.window_dilation}, 1))
      return Fail(InvalidArgument("a stride or dilation is out of range"));
    w.size = BoundOf(sizes[d]);
    w.pad_low = low[d].constant().value_or(0);
    w.pad_high = high[d].constant().value_or(0);
    if (sizes[d].constant() && AreConstant({low[d], high[d]})) continue;
    if (sizes[d].constant()) {
      std::tie(before[d], after[d], w.pad_low, w.pad_high) = std::tuple(low[d], high[d], 0, 0);
      between[d] = std::exchange(w.base_dilation, 1) - 1;
      continue;
    }
    // A window of the bound does as well if all that it adds is padding.
    const Size last = dims[d] + low[d] + high[d] - sizes[d], ahead = sizes[d] - low[d];
    const auto covers = [&](const Size& excess) {
      if (excess.range().least >= 0) return true;
      if (!FollowsFromSymbols(excess) || WithPositiveSymbols(excess).range().least < 0)
        return false;
      Require(excess);
      return true;
    };
    const bool reaches_end = low[d].constant() && covers(ahead - dims[d]);
    const bool reaches_start = !reaches_end && ahead.constant() && covers(low[d] - last);
    if (w.base_dilation * w.window_dilation != 1 || (!reaches_end && !reaches_start))
      return Fail(
          Unimplemented("a window of symbolic size must always reach an end of its operand"));
    positions[d] = FloorDiv(last, w.stride) + 1;
    if (!reaches_end) w.pad_low = w.size - *ahead.constant();
    w.pad_high = (BoundOf(positions[d]) - 1) * w.stride + w.size - w.pad_low - BoundOf(dims[d]);
    const std::optional<Literal> identity = IdentityOf(*reducer);
    for (size_t k = 0; k < count; ++k) {
      Sized& x = operands[k] = Conform(operands[k], k == 0 ? operands[k].dims : operands[0].dims);
      if (!status().ok()) return x;
      const Value init = operands[count + k].value;
      // A running sum never looks past the size, but is told where it may stop.
      Values mask = {x.value, scalars_.Emit(dims[d])};
      if (reaches_end || high[d].range().most > 0)
        mask.push_back(identity ? init.With(builder_.Constant(*identity)) : init);
      x.value = formula::Apply(Opcode::kMask, mask, IndexAttrs{static_cast<int64_t>(d)});
    }
    for (size_t k = 0; k < count; ++k) operands[k].dims[d] = BoundOf(dims[d]);
  }
  for (size_t k = 0; k < count && Join(before, after) != SizeList(2 * rank); ++k)
    operands[k] = Pad(operands[k], operands[count + k], before, after, between);
  Sized result = Apply(Opcode::kReduceWindow, operands, WindowAttrs{window}, {reducer});
  for (size_t k = 0; k < count && status().ok(); ++k) {
    Sized& x = count == 1 ? result : result.elements[k];
    for (size_t d = 0; d < rank; ++d) x.dims[d] = sizes[d].constant() ? x.dims[d] : positions[d];
    x.value = Within(x.value, x.dims).value;
  }
  return result;
}

}  // namespace kiln
