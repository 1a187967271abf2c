// Numbers with twice a float's precision, as sums that are not yet rounded.
#ifndef KILN_CODEGEN_MATH_PAIR_H_
#define KILN_CODEGEN_MATH_PAIR_H_

#include "codegen/code/primitives.h"

namespace kiln::codegen {

// high + low, of which `low` is much the smaller. If `high` is not finite, `low` means nothing.
struct Pair {
  Value high, low;

  Value Rounded() const { return high + low; }
};

// Exact if `a` is the larger in magnitude, or is a multiple of the last place of `b`.
inline Pair OrderedSum(Value a, Value b) {
  const Value sum = a + b;
  return {sum, (a - sum) + b};
}

inline Pair ExactSum(Value a, Value b) {
  const Value sum = a + b, part_of_b = sum - a;
  return {sum, (a - (sum - part_of_b)) + (b - part_of_b)};
}

// An f64 as its first `bits` significant bits and the rest.
inline Pair Split(Value a, int bits) {
  const Value high = Bitcast(AsSigned(a) & -(int64_t{1} << (53 - bits)), Scalar::kF64);
  return {high, a - high};
}

// a * b + c in f64, where they nearly cancel, so the product must not be rounded. Without FMA, the
// product must be far enough from the denormals that no part of it is flushed.
inline Value Residual(Value a, Value b, Value c) {
  if (a.code().target().has_fma) return FusedMultiplyAdd(a, b, c);
  const Pair x = Split(a, 26), y = Split(b, 26);
  return x.high * y.high + c + x.high * y.low + x.low * y.high + x.low * y.low;
}

inline Pair ExactProduct(Value a, Value b) {
  const Value product = a * b;
  return {product, Residual(a, b, -product)};
}

inline Pair Product(Pair a, Value b) {
  const Pair product = ExactProduct(a.high, b);
  return {product.high, Fma(a.low, b, product.low)};
}

// `b.low` is within the last place of `b.high`.
inline Pair Quotient(Pair a, Pair b) {
  const Value reciprocal = Like(b.high, 1) / b.high, first = a.high * reciprocal;
  return {first, (Residual(-first, b.high, a.high) + Fma(-first, b.low, a.low)) * reciprocal};
}

// The same sum, with a low part that is within the last place of the high one.
inline Pair Normalised(Pair a) { return OrderedSum(a.high, a.low); }

inline Pair Select(Value condition, Pair a, Pair b) {
  return {Select(condition, a.high, b.high), Select(condition, a.low, b.low)};
}

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_MATH_PAIR_H_
