#include "generator/scope.h"

#include <algorithm>
#include <cmath>

#include "ir/float_format.h"
#include "ir/status.h"

namespace kiln::generator {
namespace {

using enum ElementType;

// Small numbers, and for integers sometimes the ends of the range or any bits at all.
Literal RandomLiteral(Random& random, const Shape& shape, int64_t bound) {
  Literal literal(shape);
  const bool is_wild = !IsFloat(shape.type()) && random.OneIn(2);
  const uint64_t top_bit = uint64_t{1} << (BitWidth(shape.type()) - 1);
  for (int64_t i = 0, count = shape.element_count(); i < count; ++i) {
    const int64_t small = random.Between(-bound, bound);
    if (IsFloat(shape.type())) {
      literal.SetDouble(i, small);
    } else {
      const uint64_t wild = random.OneOf<uint64_t>({random.Bits(), top_bit, top_bit - 1});
      literal.SetInteger(i, is_wild && random.OneIn(3) ? wild : small);
    }
  }
  return literal;
}

}  // namespace

double ExactLimit(ElementType type) {
  if (!IsFloat(type)) return kUnbounded;
  return std::ldexp(1.0, std::min(FormatOf(type).mantissa_bits + 1, 24));
}

ElementType TypeForSum(ElementType type, int64_t terms) {
  return terms > ExactLimit(type) ? kF32 : type;
}

Scope::Scope(Context& context, std::string_view name, int depth)
    : context(context), random(context.random), depth(depth), b(*context.program.module, name) {}

void Scope::Keep(Value value) {
  if (value.op == nullptr) CheckFailed(__FILE__, __LINE__, b.status().ToString().c_str());
  if (value.op->shape().element_count() <= 4 * context.budget) values_.push_back(value);
}

HloComputation* Scope::Finish(Op root) { return b.Build(root).value(); }

ElementType Scope::AnyType() {
  if (!random.OneIn(3)) return context.usual_type;
  return random.OneOf({kPred, kS4, kU4, kS8, kU8, kS16, kU16, kS32, kS32, kU32, kS64, kU64, kF8E5M2,
                       kF8E4M3FN, kF16, kBF16, kF32, kF32, kF64});
}

ElementType Scope::AnyIndexType() { return random.OneOf({kS32, kS32, kS32, kS64, kU32, kU8, kS8}); }

int64_t Scope::AnySize(int64_t most) {
  if (random.OneIn(150)) return 0;
  if (most <= 1 || random.OneIn(10)) return 1;
  const int64_t width = int64_t{1} << random.Between(2, 8);
  const int64_t near_width = width * random.OneOf({1, 1, 3}) + random.OneOf({-1, 0, 0, 1});
  if (near_width <= most && !random.OneIn(3)) return near_width;
  return random.Between(2, random.OneIn(2) ? most : std::min<int64_t>(most, 7));
}

Dims Scope::AnyDims(int64_t rank, int64_t budget) {
  Dims dims;
  for (int64_t d = 0; d < rank; ++d) {
    dims.push_back(AnySize(budget >> (rank - 1 - d)));
    budget /= std::max<int64_t>(dims.back(), 1);
  }
  return random.Shuffled(dims);
}

Value Scope::Fresh(ElementType type, const Dims& dims, double bound) {
  const Shape shape(type, dims);
  bound = std::floor(std::min({bound, ExactLimit(type), random.OneOf({2.0, 5.0, 40.0})}));
  if (random.OneIn(10)) return {b.Full(shape, random.Between(0, bound)), bound};
  if (!dims.empty() && random.OneIn(10)) {
    const int64_t d = random.Between(0, shape.rank() - 1);
    return Convert({b.Iota(shape.WithType(kS32), d)}, type, bound);
  }
  const Literal literal = RandomLiteral(random, shape, bound);
  if (depth > 0 || random.OneIn(5)) return {b.Constant(literal), bound};
  context.program.arguments.push_back(literal);
  return {b.Parameter(shape), bound};
}

Value Scope::Any(int64_t least_rank) {
  for (int tries = 0; tries < 4 && !values_.empty() && !random.OneIn(12); ++tries) {
    const int64_t last = std::ssize(values_) - 1;
    const Value x =
        values_[last - random.Between(0, std::min(last, random.OneOf<int64_t>({0, 2, last})))];
    if (x.rank() >= least_rank) return x;
  }
  const int64_t rank = std::max<int64_t>(least_rank, random.OneOf({0, 1, 1, 2, 2, 2, 3, 3, 4, 5}));
  const ElementType type = AnyType();
  values_.push_back(Fresh(type, AnyDims(rank, context.budget), kUnbounded));
  return values_.back();
}

// Repeats or cuts the elements of `x`, which has some, to fill `dims`.
Value Scope::Refold(Value x, const Dims& dims) {
  const int64_t have = Product(x.dims()), want = Product(dims), copies = CeilDiv(want, have);
  Op flat = b.Reshape(x.op, {have});
  if (copies > 1) flat = b.Reshape(b.Broadcast(flat, {copies, have}, {1}), {copies * have});
  const int64_t first = random.Between(0, flat->dims()[0] - want);
  return {b.Reshape(b.Slice(flat, {{first}, {first + want}, {1}}), dims), x.bound};
}

Value Scope::Fit(ElementType type, const Dims& dims, double bound) {
  for (int64_t i = std::ssize(values_) - 1; i >= 0; --i) {
    if (values_[i].dims() == dims && random.OneIn(2)) return Convert(values_[i], type, bound);
  }
  if (!dims.empty() && random.OneIn(4)) {
    const Dims mapping = random.Subset(Sequence(0, std::ssize(dims)));
    const Value part = Fit(type, Pick(dims, mapping), bound);
    return {b.Broadcast(part.op, dims, mapping), part.bound};
  }
  if (!values_.empty() && random.OneIn(depth == 0 ? 3 : 1)) {
    const Value x = Any();
    if (Product(x.dims()) > 0) return Convert(Refold(x, dims), type, bound);
  }
  return Fresh(type, dims, bound);
}

Op Scope::Indices(ElementType type, const Dims& dims, int64_t size) {
  if (random.OneIn(8)) return Fit(type, dims).op;
  Op bits = Fit(kU32, dims).op;
  Op within = b.Convert(b.Make(Opcode::kRemainder, {bits, Full(bits, size + 2)}), kS32);
  return b.Convert(b.Subtract(within, Full(within, random.Between(0, 1))), type);
}

// `x` holds floats or s32.
Value Scope::Tame(Value x, double bound) {
  if (IsFloat(x.type()) && x.bound <= bound) return x;
  bound = std::floor(std::min(bound, ExactLimit(x.type()) - 1));
  if (IsFloat(x.type()) && random.OneIn(3)) {
    return {b.Make(Opcode::kClamp, {Scalar(x.type(), -bound), x.op, Scalar(x.type(), bound)}),
            bound};
  }
  return {b.Make(Opcode::kRemainder, {x.op, Full(x.op, bound + 1)}), bound};
}

Value Scope::Convert(Value x, ElementType type, double bound) {
  if (!IsFloat(type)) return {x.type() == type ? x.op : b.Convert(x.op, type)};
  // A conversion may round, but only to a whole number, and not past a power of two.
  if (bound == kUnbounded) bound = std::min(4 * ExactLimit(type), ExactLimit(kF32));
  if (IsFloat(x.type())) {
    x = Tame(x, bound);
  } else {
    const double range = std::ldexp(1.0, BitWidth(x.type()));
    x = range <= bound ? Value{x.op, range} : Tame({b.Convert(x.op, kS32)}, bound);
  }
  if (x.type() == type) return x;
  const bool rounds = x.bound > ExactLimit(type);
  return {b.Convert(x.op, type), rounds ? std::exp2(std::ceil(std::log2(x.bound))) : x.bound};
}

Op Scope::WithPlainZeros(Value x) { return IsFloat(x.type()) ? b.Add(x.op, Full(x.op, 0)) : x.op; }

HloComputation* Scope::Combiner(Opcode opcode, ElementType type) {
  return MakeCombiner(*context.program.module, opcode, type);
}

}  // namespace kiln::generator
