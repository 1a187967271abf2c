#include "ir/fourier.h"

#include <numbers>

namespace kiln {

std::complex<double> RootOfUnity(int64_t power, int64_t order) {
  // Taking out the nearest quarter turn first leaves a small angle, with a small rounding error.
  const int64_t quarters = 4 * (power % order), nearest = (quarters + order / 2) / order;
  const long double angle = std::numbers::pi_v<long double> / 2 * (nearest * order - quarters);
  std::complex<double> root = std::polar(1.0, static_cast<double>(angle / order));
  for (int64_t i = 0; i < nearest; ++i) root = {root.imag(), -root.real()};
  return root;
}

Dims PrimeFactors(int64_t n) {
  Dims primes;
  for (int64_t p = 2; p * p <= n; ++p) {
    for (; n % p == 0; n /= p) primes.push_back(p);
  }
  if (n > 1) primes.push_back(n);
  return primes;
}

}  // namespace kiln
