// Floats of 16 bits or fewer, to and from f32. Flushing denormals affects none of this.
#ifndef KILN_CODEGEN_MATH_NARROW_FLOATS_H_
#define KILN_CODEGEN_MATH_NARROW_FLOATS_H_

#include "codegen/code/code.h"
#include "kiln/element_type.h"

namespace kiln::codegen {

inline bool IsNarrowFloat(ElementType type) { return IsFloat(type) && BitWidth(type) < 32; }

// `bits` has the unsigned type of the element's width in memory.
Value DecodeNarrowFloat(ElementType type, Value bits);

// As EncodeFloat. A NaN keeps the high bits of its payload, which must not all be zero: it is
// quiet, or was decoded from `type`.
Value EncodeNarrowFloat(ElementType type, Value value);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_MATH_NARROW_FLOATS_H_
