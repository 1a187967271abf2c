// Loops whose number of trips follows a size.
#include <algorithm>

#include "ir/padded/padded.h"

namespace kiln::dynamic {
namespace {

// The last chunk is computed whole, so there are many. Each should still fill the lanes and repay
// its copies.
constexpr int64_t kMostChunks = 32, kChunkAlignment = 16, kLeastChunkElements = 4096;

}  // namespace

Values Repeat(Value count, const Values& initial,
              const std::function<Values(Value trip, const Values& state)>& step) {
  const Value start = Tuple(*count.builder, Join(Values{Like(count, 0), count}, initial));
  const auto state_of = [&](Value tuple) {
    const Values all = Results(tuple);
    return Values(all.begin() + std::min<size_t>(2, all.size()), all.end());
  };
  HloComputation* body = Function(count, "trip", {start.shape()}, [&](const Values& in) {
    const Value trip = Element(in[0], 0);
    return Tuple(*trip.builder,
                 Join(Values{trip + 1, Element(in[0], 1)}, step(trip, state_of(in[0]))));
  });
  HloComputation* goes_on = Function(count, "goes_on", {start.shape()}, [](const Values& in) {
    return Element(in[0], 0) < Element(in[0], 1);
  });
  if (body == nullptr || goes_on == nullptr) return initial;
  return state_of(Apply(Opcode::kWhile, {start}, NoAttrs{}, {body, goes_on}));
}

Value InChunks(Value whole, const Sizes& sizes) {
  if (whole.op == nullptr || sizes.empty() || HasSideEffect(*whole.op)) return whole;
  const HloInstruction& op = *whole.op;
  const auto& [d, size] = *sizes.begin();
  const int64_t length = op.operand(0)->dims()[d];
  const Values operands = formula::ValuesOf(*whole.builder, op.operands());
  std::vector<Shape> shapes = op.shape().Leaves();
  const auto has_batch = [&](const Shape& shape) {
    return shape.rank() > d && shape.dim(d) == length;
  };
  if (length == 0 || !std::ranges::all_of(shapes, has_batch) ||
      !std::ranges::all_of(operands, has_batch, &Value::shape))
    return whole;
  const int64_t each = std::max<int64_t>(operands[0].shape().element_count() / length, 1);
  int64_t chunk = std::max(CeilDiv(length, kMostChunks), CeilDiv(kLeastChunkElements, each));
  if (each < kLeastChunkElements) chunk = RoundUp(chunk, kChunkAlignment);
  if (2 * chunk > length) return whole;

  const Value count = (size + (chunk - 1)) / chunk;
  Values state;
  for (Value operand : operands) state.push_back(Cropped(operand, {{d, count * chunk}}));
  for (Shape& shape : shapes) {
    state.push_back(Cropped(formula::Zeros(*whole.builder, shape), sizes));
    Dims dims = shape.dims();
    dims[d] = chunk;
    shape = Shape(shape.type(), dims);
  }
  state = Repeat(count, state, [&](Value trip, Values arrays) {
    const Value start = trip * chunk;
    Ops parts;
    for (size_t i = 0; i < operands.size(); ++i)
      parts.push_back(formula::DynamicSlice(arrays[i], d, start, chunk).op);
    const Shape shape = op.shape().is_tuple() ? Shape::Tuple(shapes) : shapes[0];
    const Values results =
        Results(trip.With(trip.builder->Make(op.opcode(), shape, parts, op.attrs(), op.callees())));
    for (size_t i = operands.size(); Value result : results) {
      arrays[i] = formula::DynamicUpdateSlice(arrays[i], result, d, start);
      ++i;
    }
    return arrays;
  });
  state.erase(state.begin(), state.begin() + std::ssize(operands));
  return op.shape().is_tuple() ? Tuple(*whole.builder, state) : state[0];
}

}  // namespace kiln::dynamic
