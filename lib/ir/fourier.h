// The arithmetic that Fourier transforms rest on.
#ifndef KILN_IR_FOURIER_H_
#define KILN_IR_FOURIER_H_

#include <complex>
#include <cstdint>

#include "kiln/shape.h"

namespace kiln {

// exp(-2 pi i power / order). Quarter turns are exact.
std::complex<double> RootOfUnity(int64_t power, int64_t order);

// From the smallest up, each as often as it divides `n`.
Dims PrimeFactors(int64_t n);

}  // namespace kiln

#endif  // KILN_IR_FOURIER_H_
