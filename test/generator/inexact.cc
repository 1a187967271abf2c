// Results that round. Each bound is a first-order worst case: a sum of n terms in any order is off
// by at most n roundings of its terms' magnitudes, and a math function by kFunction roundings.
#include <algorithm>
#include <cmath>

#include "generator/scope.h"
#include "ir/float_format.h"

namespace kiln::generator {
namespace {

using enum Opcode;

constexpr double kFunction = 8;
constexpr double kBound = 8;

ElementType AnyWideFloat(Scope& s) {
  return s.random.OneIn(6) ? ElementType::kF64 : ElementType::kF32;
}

double Epsilon(ElementType type) { return std::ldexp(1.0, -FormatOf(type).mantissa_bits); }

Op AnyOperand(Scope& s, int64_t least_rank) {
  const ElementType type = AnyWideFloat(s);
  return s.Convert(s.Any(least_rank), type, kBound).op;
}

// Reduces along `dimension` and spreads the result back.
Op Across(Scope& s, Op x, int64_t dimension, Opcode opcode) {
  Op init = s.Scalar(x->type(), opcode == kAdd ? 0 : -kUnbounded);
  Op reduced = s.b.Reduce({x}, {init}, {dimension}, s.Combiner(opcode, x->type()));
  return s.b.Broadcast(reduced, x->dims(), Complement(x->shape().rank(), {dimension}));
}

int64_t AnyRowDimension(Scope& s, Op x) {
  const int64_t last = x->shape().rank() - 1;
  return s.random.OneIn(4) ? s.random.Between(0, last) : last;
}

Inexact SoftmaxOf(Scope& s, Op x, int64_t dimension) {
  Op exp = s.b.Make(kExp, {s.b.Subtract(x, Across(s, x, dimension, kMaximum))});
  return {s.b.Divide(exp, Across(s, exp, dimension, kAdd)),
          {0, (x->dims()[dimension] + 2 * kFunction) * Epsilon(x->type())}};
}

Inexact Function(Scope& s) {
  Op x = AnyOperand(s, 0);
  const Opcode opcode = s.random.OneOf({kExp, kExpm1, kLog, kLog1p, kLogistic, kTanh, kErf, kSin,
                                        kCos, kRsqrt, kCbrt, kAtan, kSinh, kAsinh});
  // The zeros that reach a pole must have one sign.
  Op scaled = s.b.Multiply(s.WithPlainZeros({x}), s.Full(x, 0.375));
  return {s.b.Make(opcode, {scaled}), {0, kFunction * Epsilon(x->type())}};
}

Inexact Softmax(Scope& s) {
  Op x = AnyOperand(s, 1);
  return SoftmaxOf(s, x, AnyRowDimension(s, x));
}

// The 1 under the root keeps errors from being amplified.
Inexact Norm(Scope& s) {
  Op x = AnyOperand(s, 1);
  const int64_t dimension = AnyRowDimension(s, x), n = x->dims()[dimension];
  const auto mean = [&](Op y) {
    Op sum = Across(s, y, dimension, kAdd);
    return s.b.Divide(sum, s.Full(y, n));
  };
  Op centered = s.b.Subtract(x, mean(x));
  Op variance = mean(s.b.Multiply(centered, centered));
  Op scale = s.b.Make(kRsqrt, {s.b.Add(variance, s.Full(x, 1))});
  const double epsilon = Epsilon(x->type());
  return {s.b.Multiply(centered, scale), {2 * kBound * epsilon, (n + 2 * kFunction) * epsilon}};
}

Inexact Attention(Scope& s) {
  const ElementType type = AnyWideFloat(s);
  const int64_t most = std::sqrt(s.context.budget);
  const Dims sizes = {s.AnySize(3), s.AnySize(most), s.AnySize(most), s.AnySize(33), s.AnySize(33)};
  const int64_t heads = sizes[0], rows = sizes[1], keys = sizes[2], depth = sizes[3];
  const Ops in = {s.Fit(type, {heads, rows, depth}, 2).op, s.Fit(type, {heads, keys, depth}, 2).op,
                  s.Fit(type, {heads, keys, sizes[4]}, kBound).op};
  Op scores = s.b.Dot(in[0], in[1], {{2}, {2}, {0}, {0}});
  scores = s.b.Multiply(scores, s.Full(scores, 0.125));
  if (s.random.OneIn(2)) {
    const Shape indices = scores->shape().WithType(ElementType::kS32);
    const Ops at = {s.b.Iota(indices, 1), s.b.Iota(indices, 2)};
    Op causal = s.b.Compare(at[0], at[1], {Comparison::kGe});
    scores = s.b.Select(causal, scores, s.Full(scores, s.random.OneOf({-1e9, -kUnbounded})));
  }
  const Inexact weights = SoftmaxOf(s, scores, 2);
  return {s.b.Dot(weights.op, in[2], {{2}, {1}, {0}, {0}}),
          {2 * weights.tolerance.relative * kBound, 0}};
}

// Infinities and NaNs must come through a sum or a maximum, in any order.
Inexact SpecialValues(Scope& s) {
  Op x = AnyOperand(s, 1);
  Op rare = s.b.Compare(x, s.Full(x, 2), {Comparison::kEq});
  x = s.b.Select(rare, s.Full(x, s.random.OneOf({kUnbounded, -kUnbounded, std::nan("")})), x);
  const int64_t dimension = AnyRowDimension(s, x);
  return {Across(s, x, dimension, s.random.OneOf({kAdd, kMaximum})), {}};
}

Inexact Fourier(Scope& s) {
  using Kind = FftAttrs::Kind;
  Op x = AnyOperand(s, 1);
  const int64_t rank = x->shape().rank();
  const int64_t count = s.random.Between(1, std::min<int64_t>(rank, 3));
  FftAttrs fft{s.random.OneOf({Kind::kFft, Kind::kIfft, Kind::kRfft, Kind::kIrfft}),
               Pick(x->dims(), Sequence(rank - count, rank))};
  if (Product(x->dims()) == 0 || Product(fft.lengths) > 5000) return {x, {}};
  if (fft.kind == Kind::kIrfft) {
    fft.lengths.back() = std::max<int64_t>(2 * fft.lengths.back() - s.random.Between(1, 2), 1);
  }
  const double epsilon = Epsilon(x->type());
  if (fft.kind != Kind::kRfft) x = s.b.Make(kComplex, {x, s.Fit(x->type(), x->dims(), kBound).op});
  const double largest =
      2 * kBound * (fft.kind == Kind::kFft || fft.kind == Kind::kRfft ? Product(fft.lengths) : 1);
  Op y = s.b.Make(kFft, {x}, fft);
  return {y, {kFunction * std::log2(2 * Product(fft.lengths)) * largest * epsilon, 0}};
}

}  // namespace

Inexact AnyInexact(Scope& s) {
  return s.random.OneOf({Function, Softmax, Norm, Attention, SpecialValues, Fourier})(s);
}

}  // namespace kiln::generator
