// The arguments that math-accuracy tries where there are too many to try them all.
#ifndef KILN_TEST_ACCURACY_INPUTS_H_
#define KILN_TEST_ACCURACY_INPUTS_H_

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

namespace kiln {

// What a sample would miss, with its neighbours and both signs.
template <typename T>
std::vector<T> SpecialInputs() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> inputs = {Limits::quiet_NaN()};
  // The last two are the f64 values below 2^23 that come nearest to multiples of pi/2.
  for (T x : {T{0}, T{0.5}, T{1}, T{2}, T{3}, 1 / Limits::epsilon(), 2 / Limits::epsilon(),
              Limits::min(), Limits::max(), T(45.553093477052), T(321307.9594422229)}) {
    for (T near : {std::nextafter(x, T{0}), x, std::nextafter(x, Limits::infinity())})
      inputs.insert(inputs.end(), {near, -near});
  }
  return inputs;
}

template <typename T>
class Sampler {
 public:
  explicit Sampler(uint64_t seed) : random_(seed) {}

  // Any bits, a number of a usual size, or one at some small distance from a hard point.
  T First() {
    switch (Between(0, 4)) {
      case 0: {
        const uint64_t bits = random_();
        T any;
        std::memcpy(&any, &bits, sizeof any);
        return any;
      }
      case 1:
        return std::ldexp(Signed(), Between(-64, 64));
      case 2:
        return std::ldexp(Signed(), Between(0, 3) == 0 ? Between(3, 11) : Between(0, 2));
      case 3:
        return Near(Between(0, 1) == 0 ? 1 : -1, Between(0, Limits::digits));
      default:
        return Near(Between(0, 1) == 0 ? HardPoint() : -HardPoint(), Between(2, 80));
    }
  }

  // One that is unrelated to `first`, is of its size, is whole, or gives a power anywhere in range.
  T Second(T first) {
    switch (Between(0, 3)) {
      case 0:
        return First();
      case 1:
        return first * std::ldexp(Signed(), Between(0, 3) == 0 ? Between(-60, 0) : 1);
      case 2:
        return Between(-40, 40);
      default:
        return Signed() * std::log(Limits::denorm_min()) / std::log(std::abs(first));
    }
  }

 private:
  using Limits = std::numeric_limits<T>;

  int Between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }
  long double Signed() { return static_cast<int64_t>(random_()) * 0x1p-63L; }
  T Near(long double point, int bits) { return point * (1 + std::ldexp(Signed(), -bits)); }

  // Where a function has a zero or a pole, leaves the range, or changes its formula.
  long double HardPoint() {
    constexpr long double kLn2 = std::numbers::ln2_v<long double>;
    switch (Between(0, 5)) {
      case 0:
        return Between(1, 1 << Between(1, 25)) * std::numbers::pi_v<long double> / 4;
      case 1:
        return Between(1, 1 << Between(1, 11)) * kLn2 / 4;
      case 2:
        return std::ldexp(std::numbers::sqrt2_v<long double>, Between(-2, 2)) - Between(0, 1);
      case 3:
        return std::ldexp(1.0L, Between(-60, 60));
      case 4:
        return Between(Limits::max_exponent - 3, Limits::max_exponent + Limits::digits) *
               (Between(0, 1) == 0 ? kLn2 : 1);
      default:
        return std::ldexp(1.0L, Between(0, 1) == 0 ? Limits::min_exponent + Between(-2, 60)
                                                   : Limits::max_exponent - Between(0, 3));
    }
  }

  std::mt19937_64 random_;
};

}  // namespace kiln

#endif  // KILN_TEST_ACCURACY_INPUTS_H_
