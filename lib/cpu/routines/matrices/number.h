// Real and complex numbers in registers, so that an algorithm is written once for both.
#ifndef KILN_CPU_ROUTINES_MATRICES_NUMBER_H_
#define KILN_CPU_ROUTINES_MATRICES_NUMBER_H_

#include <cmath>

#include "codegen/code/primitives.h"

namespace kiln::cpu::matrices {

using namespace codegen;

// Of any lanes. A real number has no `im`; sums and choices are between two of a kind.
struct Number {
  Value re, im;
};

// The distance from 1 to the next number, and the least normal number.
inline double Epsilon(Scalar type) { return type == Scalar::kF32 ? 0x1p-23 : 0x1p-52; }
inline double LeastNormal(Scalar type) { return type == Scalar::kF32 ? 0x1p-126 : 0x1p-1022; }

template <typename F>
Number EachPart(Number a, F f) {
  return {f(a.re), a.im ? f(a.im) : Value()};
}
template <typename F>
Number EachPart(Number a, Number b, F f) {
  return {f(a.re, b.re), a.im ? f(a.im, b.im) : Value()};
}

// `x` as a number of the kind and lanes of `model`.
inline Number RealLike(Number model, Operand x) {
  const int lanes = model.re.lanes();
  return {Splat(Like(model.re, x), lanes), model.im ? Splat(Like(model.im, 0), lanes) : Value()};
}

inline Number Conjugate(Number a) { return {a.re, a.im ? -a.im : Value()}; }
inline Number operator-(Number a) {
  return EachPart(a, [](Value x) { return -x; });
}
inline Number operator+(Number a, Number b) {
  return EachPart(a, b, [](Value x, Value y) { return x + y; });
}
inline Number operator*(Number a, Value b) {
  return EachPart(a, [&](Value x) { return x * b; });
}
inline Number operator*(Number a, Number b) {
  if (!a.im || !b.im) return a.im ? a * b.re : b * a.re;
  return {MultiplyAdd(a.re, b.re, -(a.im * b.im)), MultiplyAdd(a.re, b.im, a.im * b.re)};
}
inline Number Choose(Value condition, Number on_true, Number on_false) {
  return EachPart(on_true, on_false, [&](Value x, Value y) { return Select(condition, x, y); });
}

// c + a b. Only parts of `b` are negated, which an instruction does for nothing if it is a vector.
inline Number PlusProduct(Number c, Number a, Number b) {
  const Number sum = EachPart(b, c, [&](Value x, Value y) { return MultiplyAdd(a.re, x, y); });
  if (!a.im) return sum;
  return {MultiplyAdd(a.im, -b.im, sum.re), MultiplyAdd(a.im, b.re, sum.im)};
}
inline Number MinusProduct(Number c, Number a, Number b) { return PlusProduct(c, a, -b); }

inline Value SquaredNorm(Number a) {
  return a.im ? MultiplyAdd(a.re, a.re, a.im * a.im) : a.re * a.re;
}
// What LAPACK compares pivots by.
inline Value Size(Number a) { return a.im ? Abs(a.re) + Abs(a.im) : Abs(a.re); }
inline Value LargerPart(Number a) { return a.im ? Max(Abs(a.re), Abs(a.im)) : Abs(a.re); }

// A power of two, with a normal reciprocal, that brings `size` as near to [1, 2) as any does.
inline Value ScaleFor(Value size) {
  const double least = LeastNormal(size.type());
  const Value clamped = Min(Max(size, Like(size, least)), Like(size, 1 / least));
  const Value exponent = AsSigned(clamped) & AsSigned(Like(size, INFINITY));
  const Value one = AsSigned(Like(size, 1));
  return Bitcast(one - exponent + one, size.type());
}

inline Number Reciprocal(Number a) {
  if (!a.im) return {Like(a.re, 1) / a.re};
  const Value scale = ScaleFor(LargerPart(a));
  const Number scaled = a * scale;
  return Conjugate(scaled) * (Like(scale, 1) / SquaredNorm(scaled)) * scale;
}

// Divides many numbers by one, through its reciprocal. Where that would not be a normal number,
// both sides are scaled first, so a quotient overflows or underflows only if the true one does.
class Divisor {
 public:
  explicit Divisor(Number a) {
    const Value size = LargerPart(a);
    const double least = LeastNormal(size.type()), epsilon = Epsilon(size.type());
    scale_ = Select(size < least, Like(size, 1 / epsilon),
                    Select(size > 0.25 / least, Like(size, 1.0 / 16), Like(size, 1)));
    inverse_ = Reciprocal(a * scale_);
  }

  friend Number operator/(Number a, const Divisor& b) { return b.inverse_ * (a * b.scale_); }

 private:
  Value scale_;
  Number inverse_;
};

// For loops and branches to carry.
inline Values Parts(Number a) { return a.im ? Values{a.re, a.im} : Values{a.re}; }
inline Number FromParts(const Values& parts) {
  return {parts[0], parts.size() > 1 ? parts[1] : Value()};
}

// The same for one of several, whose parts follow each other.
inline Number FromParts(const Values& parts, size_t i, bool is_complex) {
  return is_complex ? Number{parts[2 * i], parts[2 * i + 1]} : Number{parts[i]};
}

// All the lanes, a power of two of them, combined into one.
template <typename F>
Value Across(Value a, F combine) {
  if (a.lanes() == 1) return a;
  const int half = a.lanes() / 2;
  return Across(combine(LaneRange(a, 0, half), LaneRange(a, half, half)), combine);
}

}  // namespace kiln::cpu::matrices

#endif  // KILN_CPU_ROUTINES_MATRICES_NUMBER_H_
