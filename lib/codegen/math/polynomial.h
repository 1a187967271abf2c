// What the inline math functions share.
//
// Their coefficients minimise the largest error, weighted to count in units in the last place of
// the function's result. They were fitted by Lawson's reweighted least squares on hundreds of
// Chebyshev points, rounding one coefficient at a time, lowest first, and fitting the rest again.
#ifndef KILN_CODEGEN_MATH_POLYNOMIAL_H_
#define KILN_CODEGEN_MATH_POLYNOMIAL_H_

#include <initializer_list>
#include <iterator>
#include <limits>

#include "codegen/code/avx512.h"
#include "codegen/code/primitives.h"

namespace kiln::codegen {

inline constexpr double kInfinite = std::numeric_limits<double>::infinity();
inline constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

// By Horner's rule. The constant term comes first.
inline Value Polynomial(Value x, std::initializer_list<double> coefficients, double scale = 1) {
  auto coefficient = std::rbegin(coefficients);
  Value sum = Like(x, *coefficient * scale);
  while (++coefficient != std::rend(coefficients)) sum = Fma(sum, x, *coefficient * scale);
  return sum;
}

// The same by Estrin's rule, which takes a few more products, and a chain of only log2(n) steps.
inline Value ShallowPolynomial(Value x, std::initializer_list<double> coefficients) {
  Values terms;
  for (double coefficient : coefficients) terms.push_back(Like(x, coefficient));
  while (true) {
    Values pairs;
    for (size_t i = 0; i < terms.size(); i += 2)
      pairs.push_back(i + 1 < terms.size() ? Fma(terms[i + 1], x, terms[i]) : terms[i]);
    if (pairs.size() == 1) return pairs[0];
    terms = pairs;
    x = x * x;
  }
}

inline int MantissaBits(Value x) { return x.type() == Scalar::kF32 ? 23 : 52; }

// A small integer, as a float and in the low bits of an unsigned integer of the same width.
struct Nearest {
  Value number, bits;
};

// The integer nearest to x * factor, with `bias` added to its bits. It is found by adding a number
// so large that its last place is worth 1.
inline Nearest NearestInteger(Value x, double factor, int bias = 0) {
  const double shifter = (x.type() == Scalar::kF32 ? 0x1.8p23 : 0x1.8p52) + bias;
  const Value shifted = Fma(x, factor, shifter);
  return {shifted - shifter, AsUnsigned(shifted)};
}

// The float whose exponent field is the low bits of `field`.
inline Value PowerOfTwo(Value field) {
  return field.type() == Scalar::kU32 ? Bitcast(field << 23, Scalar::kF32)
                                      : Bitcast(field << 52, Scalar::kF64);
}

// x 2^n, rounded once, for an `x` near 1. The bits of `n` have twice the type's bias, since it
// takes two factors to reach both denormals and infinity.
inline Value TimesPowerOfTwo(Value x, const Nearest& n) {
  if (avx512::IsAvailable(x) && x.lanes() > 1) return avx512::Scale(x, n.number);
  const Value half = n.bits >> 1;
  return x * PowerOfTwo(half) * PowerOfTwo(n.bits - half);
}

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_MATH_POLYNOMIAL_H_
