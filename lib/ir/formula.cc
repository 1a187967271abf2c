#include "kiln/formula.h"

#include <limits>
#include <utility>

#include "ir/dims.h"

namespace kiln::formula {
namespace {

Ops StartsAlong(Value x, int64_t dimension, Value start) {
  Ops starts(x.rank(), Like(start, 0).op);
  starts[dimension] = start.op;
  return starts;
}

}  // namespace

const Shape& Value::shape() const {
  static const Shape kUnknown(ElementType::kF32, {});
  return op != nullptr ? op->shape() : kUnknown;
}

Ops OpsOf(const Values& values) {
  Ops ops;
  for (Value value : values) ops.push_back(value.op);
  return ops;
}

Values ValuesOf(Builder& builder, const Ops& ops) {
  Values values;
  for (Op op : ops) values.push_back({&builder, op});
  return values;
}

Value Apply(Opcode opcode, const Values& operands, Attrs attrs,
            std::vector<HloComputation*> callees) {
  Builder& builder = *operands[0].builder;
  return {&builder, builder.Make(opcode, OpsOf(operands), std::move(attrs), std::move(callees))};
}

Value Full(Builder& builder, const Shape& shape, double value) {
  return {&builder, builder.Full(shape, value)};
}

Value Like(Value x, double value) { return Full(*x.builder, x.shape(), value); }

Value Zeros(Builder& builder, const Shape& shape) {
  if (shape.is_token()) return {&builder, builder.Make(Opcode::kAfterAll, Ops{})};
  if (shape.is_array()) {
    const Dims dims = shape.element_count() == 0 ? shape.dims() : Dims{};
    const Value constant = {&builder, builder.Constant(Literal(Shape(shape.type(), dims)))};
    return Broadcast(constant, shape.dims());
  }
  Values elements;
  for (const Shape& element : shape.elements()) elements.push_back(Zeros(builder, element));
  return Tuple(builder, elements);
}

Value Iota(Builder& builder, const Shape& shape, int64_t dimension) {
  return {&builder, builder.Iota(shape, dimension)};
}

ElementType IndexType(int64_t count) {
  return count <= std::numeric_limits<int32_t>::max() ? ElementType::kS32 : ElementType::kS64;
}

ElementType AtLeastF32(ElementType type) {
  return IsFloat(type) && BitWidth(type) < 32 ? ElementType::kF32 : type;
}

Value Select(Value predicate, Value on_true, Value on_false) {
  if (on_true.shape().is_array()) {
    return Apply(Opcode::kSelect, {Broadcast(predicate, on_true.dims()), on_true, on_false});
  }
  if (on_true.shape().is_token()) return on_true;
  Values elements;
  for (size_t i = 0; i < on_true.shape().elements().size(); ++i) {
    elements.push_back(Select(predicate, Element(on_true, i), Element(on_false, i)));
  }
  return Tuple(*predicate.builder, elements);
}

Value Convert(Value x, ElementType type) {
  return x.type() == type ? x : x.With(x.builder->Convert(x.op, type));
}

Value BitcastConvert(Value x, ElementType type) {
  return x.type() == type ? x : x.With(x.builder->BitcastConvert(x.op, type));
}

Value Bitcast(Value x, const Shape& shape) {
  return x.shape() == shape ? x : x.With(x.builder->Make(Opcode::kBitcast, shape, {x.op}));
}

Value Broadcast(Value x, const Dims& dims, const Dims& mapping) {
  if (x.dims() == dims && IsIdentity(mapping)) return x;
  return x.With(x.builder->Broadcast(x.op, dims, mapping));
}

Value Reshape(Value x, const Dims& dims) {
  return x.dims() == dims ? x : x.With(x.builder->Reshape(x.op, dims));
}

Value Transpose(Value x, const Dims& permutation) {
  return IsIdentity(permutation) ? x : x.With(x.builder->Transpose(x.op, permutation));
}

Value Slice(Value x, int64_t dimension, int64_t begin, int64_t end) {
  if (x.op == nullptr || end - begin == x.dims()[dimension]) return x;
  SliceAttrs slice = {Dims(x.rank(), 0), x.dims(), Dims(x.rank(), 1)};
  slice.starts[dimension] = begin;
  slice.limits[dimension] = end;
  return Apply(Opcode::kSlice, {x}, std::move(slice));
}

Value SliceAt(Value x, int64_t dimension, int64_t index) {
  return Reshape(Slice(x, dimension, index, index + 1),
                 Pick(x.dims(), Complement(x.rank(), {dimension})));
}

Value DynamicSlice(Value x, int64_t dimension, Value start, int64_t size) {
  if (x.op == nullptr) return x;
  Dims sizes = x.dims();
  sizes[dimension] = size;
  return x.With(x.builder->DynamicSlice(x.op, StartsAlong(x, dimension, start), sizes));
}

Value DynamicUpdateSlice(Value x, Value update, int64_t dimension, Value start) {
  if (x.op == nullptr) return x;
  return x.With(x.builder->DynamicUpdateSlice(x.op, update.op, StartsAlong(x, dimension, start)));
}

Value Concatenate(const Values& parts, int64_t dimension) {
  return parts.size() == 1 ? parts[0] : Apply(Opcode::kConcatenate, parts, IndexAttrs{dimension});
}

Value Stack(const Values& parts, int64_t dimension) {
  if (parts[0].op == nullptr) return parts[0];
  Dims dims = parts[0].dims();
  dims.insert(dims.begin() + dimension, 1);
  Values slices;
  for (Value part : parts) slices.push_back(Reshape(part, dims));
  return Concatenate(slices, dimension);
}

Value PadWithZeros(Value x, int64_t dimension, int64_t low, int64_t high) {
  if (x.op == nullptr) return x;
  std::vector<Padding> padding(x.rank());
  padding[dimension] = {low, high, 0};
  return Apply(Opcode::kPad, {x, Zeros(*x.builder, Shape(x.type(), {}))}, PadAttrs{padding});
}

Value TakeRows(Value x, Value indices) {
  const Dims row = Sequence(1, x.rank());
  return Apply(Opcode::kGather, {x, indices},
               GatherAttrs{.offset_dims = row,
                           .collapsed_slice_dims = {0},
                           .start_index_map = {0},
                           .index_vector_dim = 1,
                           .slice_sizes = Join(Dims{1}, Pick(x.dims(), row))});
}

Value Sum(Value x, const Dims& dimensions) {
  if (x.op == nullptr) return x;
  return Apply(Opcode::kReduce, {x, Full(*x.builder, Shape(x.type(), {}), 0)},
               DimsAttrs{dimensions},
               {MakeCombiner(x.op->parent().module(), Opcode::kAdd, x.type())});
}

Value Tuple(Builder& builder, const Values& elements) {
  return {&builder, builder.Tuple(OpsOf(elements))};
}

Value Element(Value tuple, int64_t index) {
  if (tuple.op != nullptr && tuple.op->is(Opcode::kTuple))
    return tuple.With(tuple.op->operand(index));
  return tuple.With(tuple.builder->GetTupleElement(tuple.op, index));
}

Values Results(Value x) {
  if (!x.shape().is_tuple()) return {x};
  Values elements;
  for (size_t i = 0; i < x.shape().elements().size(); ++i) elements.push_back(Element(x, i));
  return elements;
}

Value AsResult(const Values& results) {
  return results.size() == 1 ? results[0] : Tuple(*results[0].builder, results);
}

Values ForLoop(int64_t count, const Values& initial,
               const std::function<Values(Value index, const Values& state)>& step) {
  Builder& builder = *initial[0].builder;
  const Value first = Full(builder, Shape(IndexType(count), {}), 0);
  const Value start = Tuple(builder, Join(initial, Values{first}));
  if (start.op == nullptr) return Values(initial.size(), start);
  HloComputation* condition = Function(start, "more", {start.shape()}, [&](const Values& state) {
    return Element(state[0], initial.size()) < count;
  });
  HloComputation* body = Function(start, "step", {start.shape()}, [&](const Values& parameters) {
    Values state = Results(parameters[0]);
    const Value index = state.back();
    state.pop_back();
    return Tuple(*index.builder, Join(step(index, state), Values{index + 1}));
  });
  const Value end = start.With(builder.While(start.op, condition, body));
  Values state;
  for (size_t i = 0; i < initial.size(); ++i) state.push_back(Element(end, i));
  return state;
}

HloComputation* Function(Value near, std::string_view name, const std::vector<Shape>& parameters,
                         const std::function<Value(const Values& parameters)>& body) {
  if (near.op == nullptr) return nullptr;
  Builder builder(near.op->parent().module(), name);
  Values values;
  for (const Shape& shape : parameters) values.push_back({&builder, builder.Parameter(shape)});
  return builder.Build(body(values).op).value_or(nullptr);
}

}  // namespace kiln::formula
