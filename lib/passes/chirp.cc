#include "passes/chirp.h"

#include "interpreter/ops.h"
#include "ir/fourier.h"

namespace kiln {

Chirp ChirpFor(int64_t n, int64_t m, bool inverse, int64_t divisor) {
  using Complex = std::complex<double>;
  Literal chirp(Shape(ElementType::kC128, {n})), filter(Shape(ElementType::kC128, {m}));
  const std::span<Complex> turns = chirp.mutable_data<Complex>();
  const std::span<Complex> taps = filter.mutable_data<Complex>();
  for (int64_t j = 0; j < n; ++j) {
    const Complex root = RootOfUnity(j * j, 2 * n);
    turns[j] = inverse ? std::conj(root) : root;
    taps[j] = taps[(m - j) % m] = std::conj(turns[j]) / (static_cast<double>(m) * divisor);
  }
  return {chirp, interpreter::Fft(filter, {.lengths = {m}}, ElementType::kC128)};
}

}  // namespace kiln
