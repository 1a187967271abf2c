#include "codegen/math/functions.h"
#include "codegen/math/libm.h"
#include "codegen/math/pair.h"

namespace kiln::codegen {

// The nearest multiple of the divisor leaves a difference that is a float. It is computed exactly
// if the quotient is short and the divisor is far from both ends of the range.
Value FloatRemainder(Value x, Value y) {
  const bool has_fma = x.code().target().has_fma;
  const Scalar type = has_fma ? x.type() : Scalar::kF64;
  const double whole = type == Scalar::kF32 ? 0x1p23 : 0x1p52;
  const Value a = Cast(Abs(x), type), b = Cast(Abs(y), type), ratio = a / b;
  const Value difference = Residual(-(ratio + whole - whole), b, a);
  const Value rest = Select(difference < 0, difference + b, difference);
  const Value is_exact = (ratio < (has_fma ? whole / 2 : 0x1p23)) & (b > 0x1p-100) & (b < 0x1p100);
  return OrLibm(~is_exact, "fmod", {x, y}, CopySign(Cast(rest, x.type()), x));
}

}  // namespace kiln::codegen
