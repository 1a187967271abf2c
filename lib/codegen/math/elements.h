// How HLO's element types live in memory and in registers.
#ifndef KILN_CODEGEN_MATH_ELEMENTS_H_
#define KILN_CODEGEN_MATH_ELEMENTS_H_

#include "codegen/code/code.h"
#include "kiln/element_type.h"
#include "kiln/literal.h"

namespace kiln::codegen {

// What loads and stores move: the unsigned type of its width for pred, narrow floats and sub-byte
// integers, and otherwise the type itself. Complex types never reach the backend.
Scalar MemoryScalar(ElementType type);
// What arithmetic works on: kBool for pred, kF32 for narrow floats, a byte extended by its sign for
// sub-byte integers. A register always holds a value that the element type can represent.
Scalar RegisterScalar(ElementType type);

Value FromMemory(ElementType type, Value bits);
// Rounds or wraps if `value` is not one that `type` can represent.
Value ToMemory(ElementType type, Value value);
// `value`, in the register type, rounded or wrapped to a value that `type` can represent.
Value Narrow(ElementType type, Value value);

// The convert op, between registers.
Value Convert(Value value, ElementType from, ElementType to);

// Element `i` of `literal`, in a register.
Value ElementOf(Code& code, const Literal& literal, int64_t i);

// Floats of 16 bits or fewer, to and from f32. Flushing denormals affects none of this.
inline bool IsNarrowFloat(ElementType type) { return IsFloat(type) && BitWidth(type) < 32; }

// `bits` has the unsigned type of the element's width in memory.
Value DecodeNarrowFloat(ElementType type, Value bits);

// As EncodeFloat. A NaN keeps the high bits of its payload, which must not all be zero: it is
// quiet, or was decoded from `type`.
Value EncodeNarrowFloat(ElementType type, Value value);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_MATH_ELEMENTS_H_
