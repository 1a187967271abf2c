#include <algorithm>
#include <cmath>

#include "generator/scope.h"

namespace kiln::generator {
namespace {

using enum Opcode;

// Operands for a reduction whose result depends on neither the order of its terms nor how often the
// initial value enters.
struct Reduction {
  Value x;
  Op init;
  HloComputation* combine;
  double bound;
};

Reduction AnyReduction(Scope& s, Value x, int64_t terms) {
  Opcode opcode = s.random.OneOf({kAdd, kAdd, kAdd, kMaximum, kMinimum});
  if (!IsFloat(x.type()) && s.random.OneIn(2))
    opcode = s.random.OneOf({kAnd, kOr, kXor, kMultiply});
  if (opcode == kAdd || opcode == kXor || opcode == kMultiply) {
    const ElementType type = TypeForSum(x.type(), terms);
    x = s.Convert(x, type, ExactLimit(type) / std::max<int64_t>(terms, 1));
    return {x, s.Scalar(type, opcode == kMultiply ? 1 : 0), s.Combiner(opcode, type),
            x.bound * terms};
  }
  const Value init = s.Fit(x.type(), {});
  return {x, init.op, s.Combiner(opcode, x.type()), std::max(x.bound, init.bound)};
}

Value Reduced(Scope& s, Value x, const Dims& dimensions) {
  const Reduction r = AnyReduction(s, x, Product(Pick(x.dims(), dimensions)));
  return {s.b.Reduce({r.x.op}, {r.init}, dimensions, r.combine), r.bound};
}

// `x` with NaN in place of one of its values, which is no whole number and so must not be kept.
Op WithNans(Scope& s, Value x) {
  if (!IsFloat(x.type()) || s.random.OneIn(3)) return x.op;
  Op is_chosen = s.b.Compare(x.op, s.Full(x.op, s.random.Between(-2, 2)), {Comparison::kEq});
  return s.b.Select(is_chosen, s.Full(x.op, std::nan("")), x.op);
}

// A running total, in either direction, or a moving window.
Window AnyWindow(Random& random, const Dims& dims) {
  Window window(dims.size());
  const int64_t d = random.Between(0, std::ssize(dims) - 1), length = dims[d];
  if (random.OneIn(3) && length > 0 && length * Product(dims) < 2'000'000) {
    window[d].size = length;
    (random.OneIn(3) ? window[d].pad_high : window[d].pad_low) = length - 1;
  } else {
    window[d] = AnyWindowDim(random);
    window[random.Between(0, std::ssize(dims) - 1)] = AnyWindowDim(random);
  }
  return window;
}

// Folds `arrays` over some dimensions, a transpose of them, or a window, and keeps the results.
void KeepFold(Scope& s, Ops arrays, const Ops& inits, HloComputation* combine, double bound) {
  const int64_t rank = arrays[0]->shape().rank();
  if (s.random.OneIn(4)) {
    const Dims order = s.random.Permutation(rank);
    for (Op& x : arrays) x = s.b.Transpose(x, order);
  }
  const Dims dimensions = s.random.OneIn(2)
                              ? Dims{rank - 1}
                              : s.random.Shuffled(s.random.Places(s.random.Between(1, rank), rank));
  Op all = s.random.OneIn(3)
               ? s.b.ReduceWindow(arrays, inits, AnyWindow(s.random, arrays[0]->dims()), combine)
               : s.b.Reduce(arrays, inits, dimensions, combine);
  for (size_t i = 0; i < arrays.size(); ++i)
    s.Keep({arrays.size() == 1 ? all : s.b.GetTupleElement(all, i), bound});
}

// Compares the first two of the parameters, of which there are two for each of `types`.
HloComputation* Comparator(Scope& s, const std::vector<ElementType>& types, CompareAttrs order) {
  Builder b(*s.context.program.module, "compare");
  Ops parameters;
  for (size_t i = 0; i < 2 * types.size(); ++i) {
    parameters.push_back(b.Parameter(Shape(types[i / 2], {})));
  }
  return b.Build(b.Compare(parameters[0], parameters[1], order)).value();
}

}  // namespace

WindowDim AnyWindowDim(Random& random) {
  const int64_t size = random.OneOf({1, 2, 3, 3, 4});
  return {.size = size,
          .stride = random.OneOf({1, 1, 1, 2, 2, 3}),
          .pad_low = random.OneOf<int64_t>({0, size / 2, size / 2, random.Between(-1, 3)}),
          .pad_high = random.OneOf<int64_t>({0, size / 2, size / 2, random.Between(-1, 3)}),
          .window_dilation = random.OneOf({1, 1, 1, 1, 2}),
          .base_dilation = random.OneOf({1, 1, 1, 1, 1, 2, 3})};
}

void AddReduce(Scope& s) {
  const Value x = s.Any(1);
  Dims dimensions = s.random.Subset(Sequence(0, x.rank()));
  if (dimensions.empty() && !s.random.OneIn(8)) dimensions = {x.rank() - 1};
  s.Keep(Reduced(s, x, dimensions));
}

// JAX's argmax or argmin: the first NaN, or else the first of the best elements.
void AddArgMax(Scope& s) {
  const Value x = s.Any(1);
  const int64_t dimension = s.random.Between(0, x.rank() - 1);
  const bool is_max = s.random.OneIn(2);
  const Shape value(x.type(), {}), index(ElementType::kS32, {});
  Builder b(*s.context.program.module, "argmax");
  const Ops p = {b.Parameter(value), b.Parameter(index), b.Parameter(value), b.Parameter(index)};
  Op wins = b.Make(kOr, {b.Compare(p[0], p[2], {is_max ? Comparison::kGt : Comparison::kLt}),
                         b.Compare(p[0], p[0], {Comparison::kNe})});
  Op tie = b.Make(
      kAnd, {b.Compare(p[0], p[2], {Comparison::kEq}), b.Compare(p[1], p[3], {Comparison::kLt})});
  HloComputation* combine =
      b.Build(b.Tuple({b.Select(wins, p[0], p[2]), b.Select(b.Make(kOr, {wins, tie}), p[1], p[3])}))
          .value();
  Op both = s.b.Reduce({WithNans(s, x), s.b.Iota(Shape(index.type(), x.dims()), dimension)},
                       {s.Scalar(x.type(), is_max ? -4 : 4), s.Scalar(index.type(), 0)},
                       {dimension}, combine);
  Op best = s.b.GetTupleElement(both, 0);
  s.Keep({s.b.Select(s.b.Compare(best, best, {Comparison::kEq}), best, s.Full(best, 1)),
          std::max(x.bound, 4.0)});
  s.Keep({s.b.GetTupleElement(both, 1)});
}

// The first or the last element that is not zero.
void AddPickingFold(Scope& s) {
  const Value x = s.Any(1);
  Builder b(*s.context.program.module, "pick");
  const Ops p = {b.Parameter(Shape(x.type(), {})), b.Parameter(Shape(x.type(), {}))};
  const int64_t side = s.random.Between(0, 1);
  Op is_zero = b.Compare(p[side], b.Full(p[side]->shape(), 0), {Comparison::kEq});
  HloComputation* pick = b.Build(b.Select(is_zero, p[1 - side], p[side])).value();
  KeepFold(s, {x.op}, {s.Scalar(x.type(), 0)}, pick, x.bound);
}

// Composes the maps x -> a x + b of wrapping integers. With a odd, every term and its place count.
void AddComposingFold(Scope& s) {
  const ElementType type = s.random.OneOf({ElementType::kU8, ElementType::kS32, ElementType::kS64});
  const Value shifts = s.Convert(s.Any(1), type), scales = s.Fit(type, shifts.dims());
  Builder b(*s.context.program.module, "compose");
  Ops p(4);
  for (Op& parameter : p) parameter = b.Parameter(Shape(type, {}));
  HloComputation* compose =
      b.Build(b.Tuple({b.Multiply(p[0], p[2]), b.Add(b.Multiply(p[1], p[2]), p[3])})).value();
  KeepFold(s, {s.b.Make(kOr, {scales.op, s.Full(scales.op, 1)}), shifts.op},
           {s.Scalar(type, 1), s.Scalar(type, 0)}, compose, kUnbounded);
}

// Where a maximum or minimum is NaN, and where a total order puts NaNs and ties.
void AddNanSearch(Scope& s) {
  const Value x = s.Any(1);
  if (!IsFloat(x.type()) || x.dims().back() > 5000) return;
  Op nans = WithNans(s, {s.WithPlainZeros(x)});
  Op init = s.Scalar(x.type(), 0);
  HloComputation* extreme = s.Combiner(s.random.OneOf({kMaximum, kMinimum}), x.type());
  Op best = s.random.OneIn(2)
                ? s.b.Reduce({nans}, {init}, s.random.Subset(Sequence(0, x.rank())), extreme)
                : s.b.ReduceWindow({nans}, {init}, AnyWindow(s.random, x.dims()), extreme);
  s.Keep({s.b.Compare(best, best, {Comparison::kNe})});
  const CompareAttrs less = {s.random.OneOf({Comparison::kLt, Comparison::kGt}),
                             /*total_order=*/true};
  Op places = s.b.Iota(Shape(ElementType::kS32, x.dims()), x.rank() - 1);
  Op sorted = s.b.Sort({nans, places}, x.rank() - 1, /*is_stable=*/true,
                       Comparator(s, {x.type(), places->type()}, less));
  s.Keep({s.b.GetTupleElement(sorted, 1)});
}

// The skeleton of a softmax or a norm: reductions that are spread back over their rows.
void AddRowPattern(Scope& s) {
  Value x = s.Any(1);
  if (x.type() == ElementType::kPred) return;
  const int64_t first = s.random.OneIn(4) ? s.random.Between(0, x.rank() - 1) : x.rank() - 1;
  const Dims dimensions = Sequence(first, s.random.OneIn(2) ? first + 1 : x.rank());
  for (int64_t rounds = s.random.Between(1, 3); rounds > 0; --rounds) {
    Value row = Reduced(s, x, dimensions);
    if (s.random.OneIn(3)) s.Keep(row);
    row = s.Convert(row, row.type(), ExactLimit(row.type()) / 2);
    x = s.Convert(x, row.type(), ExactLimit(row.type()) / 2);
    Op spread = s.b.Broadcast(row.op, x.dims(), Complement(x.rank(), dimensions));
    x = {s.b.Subtract(x.op, spread), x.bound + row.bound};
  }
  s.Keep(x);
}

void AddReduceWindow(Scope& s) {
  const Value x = s.Any(1);
  const Window window = AnyWindow(s.random, x.dims());
  int64_t terms = 1;
  for (const WindowDim& w : window) terms *= w.size;
  const Reduction r = AnyReduction(s, x, terms);
  s.Keep({s.b.ReduceWindow({r.x.op}, {r.init}, window, r.combine), r.bound});
}

// The gradient of max pooling.
void AddSelectAndScatter(Scope& s) {
  Value x = s.Any(1);
  if (Product(x.dims()) == 0) return;
  Window window(x.rank());
  for (int i = 0; i < 2; ++i) {
    const int64_t size = s.random.Between(1, 3);
    window[s.random.Between(0, x.rank() - 1)] = {
        size, s.random.Between(1, 3), s.random.Between(0, size - 1), s.random.Between(0, size - 1)};
  }
  constexpr int64_t kMostTerms = 9;
  const ElementType type = TypeForSum(x.type(), kMostTerms);
  x = s.Convert(x, type);
  Op zero = s.Scalar(type, 0);
  HloComputation* add = s.Combiner(kAdd, type);
  const Dims pooled = s.b.ReduceWindow({x.op}, {zero}, window, add)->dims();
  const Value source = s.Fit(type, pooled, ExactLimit(type) / kMostTerms);
  s.Keep({s.b.Make(kSelectAndScatter, {x.op, source.op, zero}, WindowAttrs{window},
                   {Comparator(s, {type}, {Comparison::kGe}), add}),
          source.bound * kMostTerms});
}

void AddSort(Scope& s) {
  std::vector<Value> values = {s.Any(1)};
  const int64_t dimension = s.random.Between(0, values[0].rank() - 1);
  if (values[0].dims()[dimension] > 5000) return;
  while (s.random.OneIn(2)) values.push_back(s.Fit(s.AnyType(), values[0].dims()));
  Ops operands;
  std::vector<ElementType> types;
  for (const Value& value : values) {
    operands.push_back(value.op);
    types.push_back(value.type());
  }
  HloComputation* less = Comparator(s, types, {s.random.OneOf({Comparison::kLt, Comparison::kGt})});
  Op sorted = s.b.Sort(operands, dimension, values.size() > 1 || s.random.OneIn(2), less);
  for (size_t i = 0; i < values.size(); ++i) {
    s.Keep({values.size() == 1 ? sorted : s.b.GetTupleElement(sorted, i), values[i].bound});
  }
}

void AddTopK(Scope& s) {
  const Value x = s.Any(1);
  const int64_t k = std::min(s.AnySize(x.dims().back()), x.dims().back());
  Op top = s.b.TopK(s.WithPlainZeros(x), k, !s.random.OneIn(3));
  s.Keep({s.b.GetTupleElement(top, 0), x.bound});
  s.Keep({s.b.GetTupleElement(top, 1)});
}

}  // namespace kiln::generator
