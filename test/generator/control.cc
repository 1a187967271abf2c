#include <algorithm>

#include "generator/scope.h"

namespace kiln::generator {
namespace {

using Values = std::vector<Value>;

constexpr int kMostDepth = 2;

// Values whose bounds leave room for what replaces them.
Values AnyValues(Scope& s) {
  Values values;
  for (int64_t count = s.random.Between(1, 4); count > 0; --count) {
    // Values of one shape can trade places.
    const Value x = !values.empty() && s.random.OneIn(3)
                        ? s.Fit(values.back().type(), values.back().dims())
                        : s.Any();
    const double bound = std::min(ExactLimit(x.type()), IsFloat(x.type()) ? 500 : kUnbounded);
    values.push_back({s.Convert(x, x.type(), bound).op, bound});
  }
  return values;
}

Op Pack(Scope& s, const Values& values) {
  Ops ops;
  for (const Value& value : values) ops.push_back(value.op);
  return s.b.Tuple(ops);
}

// Keeps and returns the elements of `tuple`, which are of the kinds in `like`.
Values Unpack(Scope& s, Op tuple, const Values& like) {
  Values values;
  for (size_t i = 0; i < like.size(); ++i) {
    values.push_back({s.b.GetTupleElement(tuple, i), like[i].bound});
    s.Keep(values.back());
  }
  return values;
}

// Adds a few ops to `inputs`, and gives a tuple of the same kinds.
Op Step(Scope& s, Values inputs) {
  s.Grow(s.random.Between(0, 4));
  for (Value& value : inputs) {
    if (s.random.OneIn(5)) continue;
    value = s.random.OneIn(3) ? Updated(s, value) : s.Fit(value.type(), value.dims(), value.bound);
  }
  return Pack(s, inputs);
}

HloComputation* AnyFunction(Scope& outer, Op argument, const Values& like) {
  Scope s(outer.context, "function", outer.depth + 1);
  return s.Finish(Step(s, Unpack(s, s.b.Parameter(argument->shape()), like)));
}

}  // namespace

// The state is (counter, limit, (values...)).
void AddWhile(Scope& s) {
  if (s.depth == kMostDepth) return;
  const Values values = AnyValues(s);
  Op limit = s.Scalar(ElementType::kS32, s.random.OneOf({0, 1, 2, 3, 3, 4, 9}));
  if (s.random.OneIn(2))
    limit = s.b.Make(Opcode::kAnd, {s.Fit(limit->type(), {}).op, s.Full(limit, 3)});
  Op initial = s.b.Tuple({s.Scalar(ElementType::kS32, 0), limit, Pack(s, values)});

  Scope condition(s.context, "condition", s.depth + 1), body(s.context, "body", s.depth + 1);
  Op state = condition.b.Parameter(initial->shape());
  const Ops compared = {condition.b.GetTupleElement(state, 0),
                        condition.b.GetTupleElement(state, 1)};
  Op more = condition.b.Compare(compared[0], compared[1], {Comparison::kLt});

  state = body.b.Parameter(initial->shape());
  Op counter = body.b.GetTupleElement(state, 0);
  body.Keep({counter});
  Op next =
      body.b.Tuple({body.b.Add(counter, body.Full(counter, 1)), body.b.GetTupleElement(state, 1),
                    Step(body, Unpack(body, body.b.GetTupleElement(state, 2), values))});
  Op loop = s.b.While(initial, condition.Finish(more), body.Finish(next));
  Unpack(s, s.b.GetTupleElement(loop, 2), values);
}

void AddConditional(Scope& s) {
  if (s.depth == kMostDepth) return;
  const Values values = AnyValues(s);
  Op argument = Pack(s, values);
  std::vector<HloComputation*> branches(s.random.OneOf({1, 2, 2, 2, 3}));
  for (HloComputation*& branch : branches) branch = AnyFunction(s, argument, values);
  Op selector = branches.size() == 2 && !s.random.OneIn(3)
                    ? s.Fit(ElementType::kPred, {}).op
                    : s.Indices(ElementType::kS32, {}, std::ssize(branches));
  Unpack(s, s.b.Conditional(selector, Ops(branches.size(), argument), branches), values);
}

void AddCall(Scope& s) {
  if (s.depth == kMostDepth) return;
  const Values values = AnyValues(s);
  Op tuple = Pack(s, values);
  HloComputation* function = AnyFunction(s, tuple, values);
  for (int64_t calls = s.random.Between(1, 2); calls > 0; --calls) {
    tuple = s.b.Call({tuple}, function);
  }
  Unpack(s, tuple, values);
}

}  // namespace kiln::generator
