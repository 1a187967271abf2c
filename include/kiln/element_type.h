// The types that an array's elements can have.
#ifndef KILN_ELEMENT_TYPE_H_
#define KILN_ELEMENT_TYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace kiln {

// The values are those of XLA's PrimitiveType.
enum class ElementType : uint8_t {
  kPred = 1,
  kS8 = 2,
  kS16 = 3,
  kS32 = 4,
  kS64 = 5,
  kU8 = 6,
  kU16 = 7,
  kU32 = 8,
  kU64 = 9,
  kF16 = 10,
  kF32 = 11,
  kF64 = 12,
  kTuple = 13,
  kC64 = 15,
  kBF16 = 16,
  kToken = 17,
  kC128 = 18,
  kF8E5M2 = 19,
  kF8E4M3FN = 20,
  kS4 = 21,
  kU4 = 22,
  kF8E4M3B11FNUZ = 23,
  kF8E5M2FNUZ = 24,
  kF8E4M3FNUZ = 25,
  kS2 = 26,
  kU2 = 27,
  kF8E4M3 = 28,
  kF8E3M4 = 29,
  kF4E2M1FN = 32,
  kF8E8M0FNU = 33,
  kF6E3M2FN = 35,
  kF6E2M3FN = 36,
  kF8E5M3FNU = 37,
};

// The spelling in HLO text, such as "f32".
std::string_view Name(ElementType type);
std::optional<ElementType> ElementTypeNamed(std::string_view name);

// The bits that hold the value: 1 for pred, 4 for s4, 64 for c64.
int BitWidth(ElementType type);
// The bytes that an element takes in memory. Types under a byte use its low bits; the rest are 0.
int ByteWidth(ElementType type);

bool IsSigned(ElementType type);    // s2 to s64
bool IsUnsigned(ElementType type);  // u2 to u64
bool IsInteger(ElementType type);   // Signed or unsigned; not pred.
bool IsFloat(ElementType type);     // Not complex.
bool IsComplex(ElementType type);

}  // namespace kiln

#endif  // KILN_ELEMENT_TYPE_H_
