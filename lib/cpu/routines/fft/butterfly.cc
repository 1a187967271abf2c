#include "cpu/routines/fft/butterfly.h"

#include <numeric>

#include "codegen/code/primitives.h"
#include "ir/fourier.h"

namespace kiln::cpu {
namespace {

Term Rotated(Term x, int64_t power, int64_t order) {
  if (4 * power % order != 0) {
    const std::complex<double> root = RootOfUnity(power, order);
    return x * Term{Like(x.re, root.real()), Like(x.re, root.imag())};
  }
  for (int64_t i = 0; i < 4 * power / order; ++i) x = {x.im, -x.re};
  return x;
}

// Terms j and n - j meet conjugate roots, so their sum takes the cosines and their difference the
// sines.
Terms OddButterfly(const Terms& x) {
  const int64_t n = std::ssize(x);
  Terms sums(n), differences(n), y(n, x[0]);
  for (int64_t j = 1; 2 * j < n; ++j) {
    sums[j] = x[j] + x[n - j];
    differences[j] = x[j] - x[n - j];
    y[0] = y[0] + sums[j];
  }
  for (int64_t k = 1; 2 * k < n; ++k) {
    Term even = x[0], odd = Scaled(differences[1], RootOfUnity(k, n).imag());
    for (int64_t j = 1; 2 * j < n; ++j) {
      const std::complex<double> root = RootOfUnity(j * k, n);
      even = AddProduct(sums[j], Like(even.re, root.real()), even);
      if (j > 1) odd = AddProduct(differences[j], Like(odd.re, root.imag()), odd);
    }
    y[k] = even + TimesI(odd);
    y[n - k] = even - TimesI(odd);
  }
  return y;
}

}  // namespace

Term Scaled(Term a, double factor) { return factor == 1 ? a : Term{a.re * factor, a.im * factor}; }

Terms Butterfly(const Terms& x) {
  const int64_t n = std::ssize(x);
  if (n <= 2) return n == 1 ? x : Terms{x[0] + x[1], x[0] - x[1]};
  const int64_t count = n % 4 == 0 && n > 4 ? 4 : PrimeFactors(n)[0], length = n / count;
  if (length == 1) return OddButterfly(x);

  // Transforms `count` strands, and then across them. If the two sizes have no common factor, the
  // strands can be taken so that no twiddle factors come between.
  const bool is_coprime = std::gcd(count, length) == 1;
  std::vector<Terms> across(length);
  for (int64_t s = 0; s < count; ++s) {
    Terms strand;
    for (int64_t j = 0; j < length; ++j)
      strand.push_back(x[(j * count + s * (is_coprime ? length : 1)) % n]);
    strand = Butterfly(strand);
    for (int64_t k = 0; k < length; ++k)
      across[k].push_back(Rotated(strand[k], is_coprime ? 0 : s * k, n));
  }
  for (Terms& terms : across) terms = Butterfly(terms);
  Terms y;
  for (int64_t k = 0; k < n; ++k)
    y.push_back(across[k % length][is_coprime ? k % count : k / length]);
  return y;
}

std::pair<Term, Term> Mirror(Term low, Term high, Term root, bool inverse) {
  const double scale = inverse ? 1 : 0.5;
  const Term a = Scaled(low, scale), b = Conjugate(Scaled(high, scale));
  const Term even = a + b, odd = (a - b) * Term{root.im, inverse ? root.re : -root.re};
  return {even + odd, Conjugate(even - odd)};
}

}  // namespace kiln::cpu
