// AVX-512's instructions on floats that LLVM has no general op for. They take any lanes.
#ifndef KILN_CODEGEN_CODE_AVX512_H_
#define KILN_CODEGEN_CODE_AVX512_H_

#include "codegen/code/code.h"

namespace kiln::codegen::avx512 {

inline bool IsAvailable(Value a) { return a.code().target().has_avx512; }

// a 2^n for a whole `n` of the same type, rounded once.
Value Scale(Value a, Value n);
// -0 is below +0, and a number wins over a NaN.
Value MaximumNumber(Value a, Value b);
Value MinimumNumber(Value a, Value b);
// 1 / sqrt(a) to 14 bits. It is exact for powers of four, zeros, infinity and NaN.
Value EstimateRsqrt(Value a);

}  // namespace kiln::codegen::avx512

#endif  // KILN_CODEGEN_CODE_AVX512_H_
