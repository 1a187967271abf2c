// Sugar for the Builder: ops as a formula. Each function adds them through its arguments' builder.
#ifndef KILN_FORMULA_H_
#define KILN_FORMULA_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "kiln/builder.h"

namespace kiln::formula {

// An ill-formed op, and all that follows from it, has a null `op` and the shape f32[].
// The builder keeps the reason.
struct Value {
  Builder* builder = nullptr;
  Op op = nullptr;

  const Shape& shape() const;
  ElementType type() const { return shape().type(); }
  const Dims& dims() const { return shape().dims(); }
  int64_t rank() const { return shape().rank(); }
  // Another op of the same builder.
  Value With(Op other) const { return {builder, other}; }
};
using Values = std::vector<Value>;

Ops OpsOf(const Values& values);
Values ValuesOf(Builder& builder, const Ops& ops);

// Any op with at least one operand and a shape that can be inferred.
Value Apply(Opcode opcode, const Values& operands, Attrs attrs = NoAttrs{},
            std::vector<HloComputation*> callees = {});

Value Full(Builder& builder, const Shape& shape, double value);
Value Like(Value x, double value);
// Zeros in every array of any shape.
Value Zeros(Builder& builder, const Shape& shape);
Value Iota(Builder& builder, const Shape& shape, int64_t dimension);
// s32 if it can count `count` things, or else s64.
ElementType IndexType(int64_t count);
// f32 for the narrower floats; any other type is its own.
ElementType AtLeastF32(ElementType type);

// Elementwise. A number stands for an array like the other operand.
#define KILN_FORMULA_BINARY(name, ...)                                 \
  inline Value name(Value a, Value b) { return __VA_ARGS__; }          \
  inline Value name(Value a, double b) { return name(a, Like(a, b)); } \
  inline Value name(double a, Value b) { return name(Like(b, a), b); }
KILN_FORMULA_BINARY(operator+, Apply(Opcode::kAdd, {a, b}))
KILN_FORMULA_BINARY(operator-, Apply(Opcode::kSubtract, {a, b}))
KILN_FORMULA_BINARY(operator*, Apply(Opcode::kMultiply, {a, b}))
KILN_FORMULA_BINARY(operator/, Apply(Opcode::kDivide, {a, b}))
KILN_FORMULA_BINARY(operator&, Apply(Opcode::kAnd, {a, b}))
KILN_FORMULA_BINARY(operator|, Apply(Opcode::kOr, {a, b}))
KILN_FORMULA_BINARY(operator^, Apply(Opcode::kXor, {a, b}))
KILN_FORMULA_BINARY(operator<<, Apply(Opcode::kShiftLeft, {a, b}))
KILN_FORMULA_BINARY(operator>>, Apply(Opcode::kShiftRightLogical, {a, b}))
KILN_FORMULA_BINARY(operator<, Apply(Opcode::kCompare, {a, b}, CompareAttrs{Comparison::kLt}))
KILN_FORMULA_BINARY(operator<=, Apply(Opcode::kCompare, {a, b}, CompareAttrs{Comparison::kLe}))
KILN_FORMULA_BINARY(operator>, Apply(Opcode::kCompare, {a, b}, CompareAttrs{Comparison::kGt}))
KILN_FORMULA_BINARY(operator>=, Apply(Opcode::kCompare, {a, b}, CompareAttrs{Comparison::kGe}))
KILN_FORMULA_BINARY(Equal, Apply(Opcode::kCompare, {a, b}, CompareAttrs{Comparison::kEq}))
KILN_FORMULA_BINARY(Differ, Apply(Opcode::kCompare, {a, b}, CompareAttrs{Comparison::kNe}))
KILN_FORMULA_BINARY(Max, Apply(Opcode::kMaximum, {a, b}))
KILN_FORMULA_BINARY(Min, Apply(Opcode::kMinimum, {a, b}))
#undef KILN_FORMULA_BINARY
inline Value operator-(Value x) { return Apply(Opcode::kNegate, {x}); }
inline Value operator~(Value x) { return Apply(Opcode::kNot, {x}); }
inline Value Abs(Value x) { return Apply(Opcode::kAbs, {x}); }
inline Value Sqrt(Value x) { return Apply(Opcode::kSqrt, {x}); }
// `predicate` may be a scalar, and the choices may be tuples.
Value Select(Value predicate, Value on_true, Value on_false);

// These add nothing where they would change nothing.
Value Convert(Value x, ElementType type);
Value BitcastConvert(Value x, ElementType type);
Value Bitcast(Value x, const Shape& shape);
Value Broadcast(Value x, const Dims& dims, const Dims& mapping = {});
Value Reshape(Value x, const Dims& dims);
Value Transpose(Value x, const Dims& permutation);

Value Slice(Value x, int64_t dimension, int64_t begin, int64_t end);
// The slice at `index`, without that dimension.
Value SliceAt(Value x, int64_t dimension, int64_t index);
// `start` is an integer scalar. The other dimensions start at 0.
Value DynamicSlice(Value x, int64_t dimension, Value start, int64_t size);
Value DynamicUpdateSlice(Value x, Value update, int64_t dimension, Value start);
Value Concatenate(const Values& parts, int64_t dimension);
// Joins arrays along a new dimension.
Value Stack(const Values& parts, int64_t dimension);
// Adds zeros at both ends of a dimension, or cuts it where the number is negative.
Value PadWithZeros(Value x, int64_t dimension, int64_t low, int64_t high);
// x[indices[i], ...] for each i of a vector of indices.
Value TakeRows(Value x, Value indices);
Value Sum(Value x, const Dims& dimensions);

Value Tuple(Builder& builder, const Values& elements);
Value Element(Value tuple, int64_t index);
// Ops such as reduce give one array as itself and several as a tuple. These convert both ways.
Values Results(Value x);
Value AsResult(const Values& results);

// Runs `step` on the state for an index from 0 to `count`, which has type IndexType(count).
Values ForLoop(int64_t count, const Values& initial,
               const std::function<Values(Value index, const Values& state)>& step);
// A new computation in the module of `near`. Null if it cannot be built.
HloComputation* Function(Value near, std::string_view name, const std::vector<Shape>& parameters,
                         const std::function<Value(const Values& parameters)>& body);

}  // namespace kiln::formula

#endif  // KILN_FORMULA_H_
