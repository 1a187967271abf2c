#include <algorithm>
#include <cmath>

#include "generator/scope.h"
#include "ir/float_format.h"

namespace kiln::generator {
namespace {

using enum Opcode;

Opcode AnyBinaryOp(Random& random, ElementType type) {
  if (type == ElementType::kPred) return random.OneOf({kAnd, kOr, kXor, kAdd, kMultiply, kMaximum});
  if (IsFloat(type) || random.OneIn(2)) {
    return random.OneOf({kAdd, kAdd, kSubtract, kMultiply, kMultiply, kMaximum, kMinimum});
  }
  return random.OneOf({kAnd, kOr, kXor, kDivide, kRemainder, kPower, kMulHi, kShiftLeft,
                       kShiftRightArithmetic, kShiftRightLogical});
}

}  // namespace

void AddArithmetic(Scope& s) {
  Value x = s.Any();
  const Opcode opcode = AnyBinaryOp(s.random, x.type());
  const double limit = ExactLimit(x.type());
  x = s.Convert(x, x.type(), limit / 2);
  Value y =
      s.Fit(x.type(), x.dims(),
            opcode == kMultiply && IsFloat(x.type()) ? limit / std::max(x.bound, 1.0) : limit / 2);
  if (s.random.OneIn(2)) std::swap(x, y);
  s.Keep({s.b.Make(opcode, {x.op, y.op}),
          opcode == kMultiply ? x.bound * y.bound : x.bound + y.bound});
}

void AddUnary(Scope& s) {
  const Value x = s.Any();
  std::vector<Opcode> choices;
  if (IsFloat(x.type()) || IsSigned(x.type())) choices = {kAbs, kNegate, kSign};
  if (IsInteger(x.type())) choices.insert(choices.end(), {kClz, kPopcnt});
  choices.push_back(IsFloat(x.type()) ? kIsFinite : kNot);
  s.Keep({s.b.Make(s.random.OneOf(choices), {x.op}), x.bound});
}

// Ops whose results IEEE 754 fixes, rounded back to whole numbers.
void AddRounding(Scope& s) {
  const ElementType type = s.random.OneOf({ElementType::kF32, ElementType::kF64});
  const Value x = s.Convert(s.Any(), type, 1 << 20);
  if (s.random.OneIn(5)) {
    const ReducePrecisionAttrs bits{8, static_cast<int>(s.random.Between(0, 7))};
    return s.Keep({s.b.Make(kReducePrecision, {x.op}, bits), 2 * x.bound});
  }
  Op fraction = nullptr;
  if (s.random.OneIn(3)) {
    fraction = s.b.Make(kSqrt, {s.b.Make(kAbs, {x.op})});
  } else {
    Op size = s.b.Make(kAbs, {s.Fit(type, x.dims(), 8).op});
    fraction = s.b.Divide(x.op, s.b.Add(size, s.Full(size, 1)));
  }
  const Opcode round = s.random.OneOf({kFloor, kCeil, kRoundNearestAfz, kRoundNearestEven});
  s.Keep({s.b.Make(round, {fraction}), x.bound});
}

void AddSelect(Scope& s) {
  const Value x = s.Any(), y = s.Fit(x.type(), x.dims());
  const CompareAttrs attrs{static_cast<Comparison>(s.random.Between(0, 5)),
                           IsFloat(x.type()) && s.random.OneIn(4)};
  Op test = attrs.total_order ? s.b.Compare(s.WithPlainZeros(x), s.WithPlainZeros(y), attrs)
                              : s.b.Compare(x.op, y.op, attrs);
  if (s.random.OneIn(4)) return s.Keep({test});
  const Value z = s.Fit(x.type(), x.dims());
  const double bound = std::max({x.bound, y.bound, z.bound});
  if (s.random.OneIn(6)) return s.Keep({s.b.Make(kClamp, {y.op, x.op, z.op}), bound});
  if (s.random.OneIn(6)) test = s.Fit(ElementType::kPred, {}).op;
  s.Keep({s.b.Select(test, x.op, z.op), bound});
}

void AddConvert(Scope& s) {
  const Value x = s.Any();
  s.Keep(s.Convert(x, s.AnyType()));
}

void AddBitcast(Scope& s) {
  const Value x = s.Any();
  if (x.type() == ElementType::kPred) return;
  const int from = BitWidth(x.type()), to = s.random.OneIn(2) ? from : 4 << s.random.Between(0, 4);
  if (to > from && (x.rank() == 0 || x.dims().back() != to / from)) return;
  const ElementType type = s.random.OneIn(2) ? SignedType(to) : UnsignedType(to);
  s.Keep({s.b.BitcastConvert(s.WithPlainZeros(x), type)});
}

void AddComplex(Scope& s) {
  constexpr double kBound = 1000;
  const ElementType type = s.random.OneOf({ElementType::kF32, ElementType::kF64});
  const Value x = s.Convert(s.Any(), type, kBound);
  const auto other = [&] { return s.Fit(type, x.dims(), kBound).op; };
  Op u = s.b.Make(kComplex, {x.op, other()}), v = s.b.Make(kComplex, {other(), other()});
  Op w = s.b.Make(s.random.OneOf({kAdd, kSubtract, kMultiply}), {u, v});
  w = s.b.Transpose(w, s.random.Permutation(x.rank()));
  s.Keep({s.b.Make(s.random.OneOf({kReal, kImag}), {w}), 2 * kBound * kBound});
}

}  // namespace kiln::generator
