// Complex arithmetic in registers, up to a whole DFT of a few terms.
#ifndef KILN_CPU_ROUTINES_FFT_BUTTERFLY_H_
#define KILN_CPU_ROUTINES_FFT_BUTTERFLY_H_

#include <utility>
#include <vector>

#include "codegen/code/code.h"

namespace kiln::cpu {

// A complex number in each lane.
struct Term {
  codegen::Value re, im;
};
using Terms = std::vector<Term>;

inline Term operator+(Term a, Term b) { return {a.re + b.re, a.im + b.im}; }
inline Term operator-(Term a, Term b) { return {a.re - b.re, a.im - b.im}; }
inline Term operator*(Term a, Term b) {
  return {MultiplyAdd(a.re, b.re, -(a.im * b.im)), MultiplyAdd(a.re, b.im, a.im * b.re)};
}
inline Term Conjugate(Term a) { return {a.re, -a.im}; }
inline Term TimesI(Term a) { return {-a.im, a.re}; }
Term Scaled(Term a, double factor);
// a * factor + sum, for a real factor.
inline Term AddProduct(Term a, codegen::Value factor, Term sum) {
  return {MultiplyAdd(a.re, factor, sum.re), MultiplyAdd(a.im, factor, sum.im)};
}

// The forward DFT, unrolled.
Terms Butterfly(const Terms& x);

// Takes terms k and n - k of the DFT of a real signal's n pairs to the same terms of the signal's
// own spectrum. The inverse takes them back, doubled. `root` is that of order 2n, to the power k.
std::pair<Term, Term> Mirror(Term low, Term high, Term root, bool inverse);

}  // namespace kiln::cpu

#endif  // KILN_CPU_ROUTINES_FFT_BUTTERFLY_H_
