#include "formats/sized_ops.h"

#include <algorithm>

#include "formats/names.h"
#include "ir/check.h"
#include "ir/dims.h"
#include "ir/limits.h"
#include "ir/status.h"

namespace kiln {
namespace {

using enum Opcode;
using Arrays = std::vector<Sized>;

SizeList AsSizes(const Dims& dims) { return {dims.begin(), dims.end()}; }

// Every `step`th element from `first` on.
SizeList SizesIn(SymbolicBuilder& b, const Sized& x, int64_t first = 0, int64_t step = 1) {
  SizeList sizes;
  const int64_t count = std::min(x.value.shape().element_count(), 2 * kMaxRank + 1);
  for (int64_t i = first; i < count; i += step) sizes.push_back(b.SizeIn(x, i));
  return sizes;
}

Dims NumbersIn(SymbolicBuilder& b, const Sized& x) {
  Dims numbers;
  for (const Size& size : SizesIn(b, x)) {
    if (!size.constant()) b.Fail(Unimplemented("a stride or dilation cannot be symbolic"));
    numbers.push_back(size.constant().value_or(1));
  }
  return numbers;
}

Sized ReduceWindow(SymbolicBuilder& b, const Arrays& in, HloComputation* reducer) {
  const auto given = in.end() - 5;
  const Dims strides = NumbersIn(b, given[1]), bases = NumbersIn(b, given[2]),
             dilations = NumbersIn(b, given[3]);
  Window window;
  for (size_t d = 0; d < std::min({strides.size(), bases.size(), dilations.size()}); ++d)
    window.push_back(
        {.stride = strides[d], .window_dilation = dilations[d], .base_dilation = bases[d]});
  return b.ReduceWindow({in.begin(), given}, window, SizesIn(b, given[0]),
                        SizesIn(b, given[4], 0, 2), SizesIn(b, given[4], 1, 2), reducer);
}

// JAX asks that each symbol be at least 1. Here it may be 0, unless an op then lacks elements.
void Assert(SymbolicBuilder& b, const Sized& holds) {
  const Size truth = b.SizeIn(holds);
  if (!b.status().ok()) return;
  if (!b.FollowsFromSymbols(truth)) return AddCheck(holds.value, "a shape assertion fails");
  const auto* compare = holds.value.op->attrs_if<CompareAttrs>();
  const bool is_plain = compare != nullptr && (compare->direction == Comparison::kEq ||
                                               compare->direction == Comparison::kGe);
  if (!is_plain) return b.Require(truth - 1);
  const Size left = b.SizeIn({holds.value.With(holds.value.op->operand(0))}),
             right = b.SizeIn({holds.value.With(holds.value.op->operand(1))});
  if (compare->direction == Comparison::kEq) return b.RequireEqual(left, right);
  b.Require(left - (right == 1 ? 0 : right));
}

// Its last operands are the shapes of its results. LAPACK takes each matrix of a batch alone, and
// each right-hand side.
Sized CustomCall(SymbolicBuilder& b, const DraftInstruction& op, const Arrays& in,
                 const MakeAtBounds& make) {
  const std::string& target = std::get<CustomCallAttrs>(op.attrs).target;
  std::vector<Shape> shapes = op.shape->shape.Leaves();
  if (in.size() <= shapes.size()) return b.Fail(InvalidArgument("it has too few operands"));
  const Arrays operands(in.begin(), in.end() - std::ssize(shapes));
  Sized result;
  for (Shape& shape : shapes) {
    result.elements.push_back({.dims = SizesIn(b, in[operands.size() + result.elements.size()])});
    shape = Shape(shape.type(), BoundsOf(result.elements.back().dims));
  }
  const SizeList& first = operands[0].dims;
  const bool has_fixed_order = target.starts_with("lapack_") && first.size() >= 2 &&
                               Sized{.dims = {first.end() - 2, first.end()}}.is_static();
  if (!has_fixed_order && !(result.is_static() && std::ranges::all_of(operands, &Sized::is_static)))
    return b.Fail(Unimplemented("the custom call ", Excerpt(target), " needs fixed sizes"));
  formula::Values values;
  for (const Sized& x : operands) values.push_back(b.Zeroed(x));
  const bool is_tuple = op.shape->shape.is_tuple();
  const formula::Values made = Results(b.InChunks(
      make(is_tuple ? Shape::Tuple(shapes) : shapes[0], values), has_fixed_order ? first[0] : 0));
  for (size_t i = 0; i < made.size() && b.status().ok(); ++i)
    result.elements[i] = b.Within(made[i], result.elements[i].dims);
  return is_tuple ? result : result.elements[0];
}

}  // namespace

Sized AddSizedOp(SymbolicBuilder& b, const DraftInstruction& op, const Arrays& in,
                 const std::vector<HloComputation*>& callees, const MakeAtBounds& make) {
  const ElementType type = op.shape->shape.type();
  const auto is = [&](Opcode opcode, size_t count) {
    return op.opcode == opcode && in.size() == count;
  };
  const auto sizes = [&](int operand) { return SizesIn(b, in[operand]); };
  if (in.empty() || std::ranges::any_of(in, &Sized::is_tuple))
    return b.Fail(InvalidArgument("it needs arrays as operands"));
  if (is(kIota, 1)) return b.Iota(type, sizes(0), std::get<IndexAttrs>(op.attrs).index);
  if (is(kBroadcast, 2)) return b.Broadcast(in[0], sizes(1), std::get<DimsAttrs>(op.attrs).dims);
  if (is(kReshape, 2)) return b.Reshape(in[0], sizes(1));
  if (is(kSlice, 4)) return b.Slice(in[0], sizes(1), sizes(2), NumbersIn(b, in[3]));
  if (is(kPad, 5)) return b.Pad(in[0], in[1], sizes(2), sizes(3), NumbersIn(b, in[4]));
  if (is(kGather, 3)) return b.Gather(in[0], in[1], std::get<GatherAttrs>(op.attrs), sizes(2));
  if (is(kRngBitGenerator, 2) && op.shape->shape.elements().size() == 2) {
    const Sized bits = {.dims = sizes(1)};
    if (!bits.is_static())
      return b.Fail(
          Unimplemented("rng-bit-generator needs fixed sizes; use JAX's default generator"));
    const std::vector<Shape>& shapes = op.shape->shape.elements();
    return b.Static(
        make(Shape::Tuple({shapes[0], Shape(shapes[1].type(), BoundsOf(bits.dims))}), {in[0].value})
            .op);
  }
  if (is(kTopK, 2)) return b.TopK(in[0], b.SizeIn(in[1]), true);
  if (is(kConvolution, 3)) {
    return b.Convolution(in[0], in[1], std::get<ConvolutionAttrs>(op.attrs),
                         SizesIn(b, in[2], 0, 2), SizesIn(b, in[2], 1, 2), type);
  }
  if (op.opcode == kReduceWindow && in.size() > 5 && callees.size() == 1 && callees[0] != nullptr)
    return ReduceWindow(b, in, callees[0]);
  if (op.opcode != kCustomCall) return b.Fail(InvalidArgument("it has the wrong operands"));
  if (std::get<CustomCallAttrs>(op.attrs).target != kShapeAssertion)
    return CustomCall(b, op, in, make);
  Assert(b, in[0]);
  return {};
}

Sized AddPlainOp(SymbolicBuilder& b, const DraftInstruction& op, const Arrays& in,
                 const std::vector<HloComputation*>& callees) {
  const Shape& shape = op.shape->shape;
  const bool is_unary = in.size() == 1 && !in[0].is_tuple() && shape.is_array();
  if (op.opcode == kReshape && is_unary && !IsOpen(shape))
    return b.Reshape(in[0], AsSizes(shape.dims()));
  if (op.opcode == kBroadcast && is_unary && !IsOpen(shape))
    return b.Broadcast(in[0], AsSizes(shape.dims()), std::get<DimsAttrs>(op.attrs).dims);
  if (const auto* slice = std::get_if<SliceAttrs>(&op.attrs); slice != nullptr && is_unary)
    return b.Slice(in[0], AsSizes(slice->starts), AsSizes(slice->limits), slice->strides);
  if (const auto* gather = std::get_if<GatherAttrs>(&op.attrs); gather != nullptr && in.size() == 2)
    return b.Gather(in[0], in[1], *gather, AsSizes(gather->slice_sizes));
  if (const auto* conv = std::get_if<ConvolutionAttrs>(&op.attrs);
      conv != nullptr && in.size() == 2) {
    SizeList low, high;
    for (const WindowDim& window : conv->window) {
      low.emplace_back(window.pad_low);
      high.emplace_back(window.pad_high);
    }
    return b.Convolution(in[0], in[1], *conv, low, high, shape.type());
  }
  if (const auto* call = std::get_if<CustomCallAttrs>(&op.attrs))
    return b.Fail(Unimplemented("the custom call ", Excerpt(call->target), " needs fixed sizes"));
  if (op.opcode == kReshape || op.opcode == kBroadcast || in.empty())
    return b.Fail(InvalidArgument("nothing says what its result's sizes are"));
  return b.Apply(op.opcode, in, op.attrs, callees,
                 shape.is_array() ? std::optional(shape.type()) : std::nullopt);
}

}  // namespace kiln
