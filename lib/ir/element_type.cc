#include "kiln/element_type.h"

#include <array>

namespace kiln {
namespace {

enum class Kind : uint8_t { kOther, kSigned, kUnsigned, kFloat, kComplex };

struct Row {
  ElementType type = ElementType::kPred;
  std::string_view name;
  int bits = 0;
  Kind kind = Kind::kOther;
};

using enum ElementType;
constexpr Row kRows[] = {
    {kPred, "pred", 1, Kind::kOther},
    {kS2, "s2", 2, Kind::kSigned},
    {kS4, "s4", 4, Kind::kSigned},
    {kS8, "s8", 8, Kind::kSigned},
    {kS16, "s16", 16, Kind::kSigned},
    {kS32, "s32", 32, Kind::kSigned},
    {kS64, "s64", 64, Kind::kSigned},
    {kU2, "u2", 2, Kind::kUnsigned},
    {kU4, "u4", 4, Kind::kUnsigned},
    {kU8, "u8", 8, Kind::kUnsigned},
    {kU16, "u16", 16, Kind::kUnsigned},
    {kU32, "u32", 32, Kind::kUnsigned},
    {kU64, "u64", 64, Kind::kUnsigned},
    {kF4E2M1FN, "f4e2m1fn", 4, Kind::kFloat},
    {kF6E2M3FN, "f6e2m3fn", 6, Kind::kFloat},
    {kF6E3M2FN, "f6e3m2fn", 6, Kind::kFloat},
    {kF8E3M4, "f8e3m4", 8, Kind::kFloat},
    {kF8E4M3, "f8e4m3", 8, Kind::kFloat},
    {kF8E4M3B11FNUZ, "f8e4m3b11fnuz", 8, Kind::kFloat},
    {kF8E4M3FN, "f8e4m3fn", 8, Kind::kFloat},
    {kF8E4M3FNUZ, "f8e4m3fnuz", 8, Kind::kFloat},
    {kF8E5M2, "f8e5m2", 8, Kind::kFloat},
    {kF8E5M2FNUZ, "f8e5m2fnuz", 8, Kind::kFloat},
    {kF8E5M3FNU, "f8e5m3fnu", 8, Kind::kFloat},
    {kF8E8M0FNU, "f8e8m0fnu", 8, Kind::kFloat},
    {kBF16, "bf16", 16, Kind::kFloat},
    {kF16, "f16", 16, Kind::kFloat},
    {kF32, "f32", 32, Kind::kFloat},
    {kF64, "f64", 64, Kind::kFloat},
    {kC64, "c64", 64, Kind::kComplex},
    {kC128, "c128", 128, Kind::kComplex},
    {kTuple, "tuple", 0, Kind::kOther},
    {kToken, "token", 0, Kind::kOther},
};

// A value that is no type has an empty name and no bits.
constexpr std::array<Row, 256> kRowsByValue = [] {
  std::array<Row, 256> rows;
  for (const Row& row : kRows) rows[static_cast<uint8_t>(row.type)] = row;
  return rows;
}();

const Row& RowOf(ElementType type) { return kRowsByValue[static_cast<uint8_t>(type)]; }

}  // namespace

std::string_view Name(ElementType type) { return RowOf(type).name; }

std::optional<ElementType> ElementTypeNamed(std::string_view name) {
  for (const Row& row : kRows) {
    if (row.name == name) return row.type;
  }
  return std::nullopt;
}

int BitWidth(ElementType type) { return RowOf(type).bits; }
int ByteWidth(ElementType type) { return (BitWidth(type) + 7) / 8; }

bool IsSigned(ElementType type) { return RowOf(type).kind == Kind::kSigned; }
bool IsUnsigned(ElementType type) { return RowOf(type).kind == Kind::kUnsigned; }
bool IsInteger(ElementType type) { return IsSigned(type) || IsUnsigned(type); }
bool IsFloat(ElementType type) { return RowOf(type).kind == Kind::kFloat; }
bool IsComplex(ElementType type) { return RowOf(type).kind == Kind::kComplex; }

}  // namespace kiln
