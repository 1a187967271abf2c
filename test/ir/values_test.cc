#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>

#include "ir/float_format.h"
#include "kiln/literal.h"
#include "kiln/opcode.h"

namespace kiln {
namespace {

using enum ElementType;

constexpr ElementType kNarrowFloats[] = {
    kBF16,       kF16,           kF8E5M2,     kF8E4M3,   kF8E3M4,   kF8E4M3FN, kF8E8M0FNU,
    kF8E5M2FNUZ, kF8E4M3B11FNUZ, kF8E4M3FNUZ, kF6E3M2FN, kF6E2M3FN, kF4E2M1FN, kF8E5M3FNU};

double Rounded(ElementType type, double value) { return Literal::Scalar(type, value).GetDouble(0); }

TEST(FloatFormat, EveryPatternSurvivesDecodingAndEncoding) {
  for (ElementType type : kNarrowFloats) {
    for (uint64_t bits = 0; bits < uint64_t{1} << BitWidth(type); ++bits) {
      const double value = DecodeFloat(type, bits);
      ASSERT_TRUE(std::isnan(value) ? std::isnan(Rounded(type, value))
                                    : EncodeFloat(type, value) == bits)
          << Name(type) << " " << bits;
    }
  }
}

TEST(FloatFormat, RoundsToNearestAndTiesToEven) {
  for (ElementType type : kNarrowFloats) {
    if (!FormatOf(type).has_zero()) continue;
    for (uint64_t bits = 0; DecodeFloat(type, bits + 1) > DecodeFloat(type, bits); ++bits) {
      const double middle = (DecodeFloat(type, bits) + DecodeFloat(type, bits + 1)) / 2;
      if (std::isinf(middle)) break;
      ASSERT_EQ(EncodeFloat(type, std::nextafter(middle, 0)), bits) << Name(type);
      ASSERT_EQ(EncodeFloat(type, middle), bits + bits % 2) << Name(type);
      ASSERT_EQ(EncodeFloat(type, std::nextafter(middle, 2 * middle)), bits + 1) << Name(type);
    }
  }
}

TEST(FloatFormat, OverflowsAsEachTypeSays) {
  EXPECT_EQ(Rounded(kF16, 65519), 65504);
  EXPECT_EQ(Rounded(kF16, -65520), -std::numeric_limits<double>::infinity());
  EXPECT_EQ(Rounded(kF8E4M3FN, 464), 448);
  EXPECT_TRUE(std::isnan(Rounded(kF8E4M3FN, 465)));
  EXPECT_TRUE(std::isnan(Rounded(kF8E4M3FNUZ, 1e9)));
  EXPECT_EQ(EncodeFloat(kF8E4M3FNUZ, -1e-9), 0);
  EXPECT_EQ(Rounded(kF4E2M1FN, -1e9), -6);
  EXPECT_TRUE(std::isnan(Rounded(kF8E8M0FNU, 0)));
  EXPECT_EQ(EncodeFloat(kF8E5M3FNU, -0.0), 0);
  EXPECT_EQ(Rounded(kF8E5M3FNU, 118000), 114688);
  EXPECT_TRUE(std::isnan(Rounded(kF8E5M3FNU, 119000)));
  EXPECT_TRUE(std::isnan(Rounded(kF8E5M3FNU, -1e-30)));
}

TEST(Literal, ConvertsToIntegersBySaturating) {
  EXPECT_EQ(Rounded(kS8, -3.9), -3);
  EXPECT_EQ(Rounded(kS4, -100), -8);
  EXPECT_EQ(Rounded(kU16, -1), 0);
  EXPECT_EQ(Rounded(kS32, std::nan("")), 0);
  EXPECT_EQ(Rounded(kPred, 0.5), 1);
  EXPECT_EQ(Literal::Scalar(kS64, 1e30).GetInteger(0), std::numeric_limits<int64_t>::max());
  EXPECT_EQ(Literal::Scalar(kU64, 1e30).GetInteger(0), -1);
}

TEST(Literal, KeepsSubByteValuesInTheLowBits) {
  const Literal minus_one = Literal::Scalar(kS4, -1);
  EXPECT_EQ(minus_one.data<uint8_t>()[0], 0x0F);
  EXPECT_EQ(minus_one.GetInteger(0), -1);
}

TEST(Literal, CopiesShareBytesUntilOneIsWritten) {
  const Literal original(Shape(kS32, {1000}));
  Literal copy = original;
  EXPECT_EQ(copy.bytes().data(), original.bytes().data());
  copy.SetInteger(7, 1);
  EXPECT_EQ(original.GetInteger(7), 0);
  EXPECT_NE(copy, original);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(copy.bytes().data()) % 64, 0);
}

TEST(Literal, NeverWritesBorrowedBytes) {
  const auto byte = std::make_shared<const std::byte>(std::byte{5});
  Literal borrower(Shape(kU8, {}), byte);
  borrower.SetInteger(0, 6);
  EXPECT_EQ(*byte, std::byte{5});
  EXPECT_EQ(borrower.GetInteger(0), 6);
}

TEST(Shape, DescribesNestedTuples) {
  const Shape inner = Shape::Tuple({Shape::Token(), Shape(kC64, {2, 3}).WithDynamic(1)});
  const Shape shape = Shape::Tuple({Shape(kS4, {5}), inner, Shape()});
  EXPECT_EQ(shape.ToString(), "(s4[5], (token[], c64[2,<=3]), ())");
  EXPECT_EQ(shape.LeafIndices(), (std::vector<ShapeIndex>{{0}, {1, 1}}));
  EXPECT_EQ(shape.byte_size(), 5 + 48);
  EXPECT_TRUE(shape.has_dynamic_dims());
  EXPECT_EQ(Shape(), Shape::Tuple({}));
}

TEST(Opcode, EveryNameFindsItsOpcode) {
#define KILN_OP(name, spelling, ...) EXPECT_EQ(OpcodeNamed(spelling), Opcode::k##name);
#include "kiln/ops.def"
#undef KILN_OP
  EXPECT_EQ(OpcodeNamed("infeed"), std::nullopt);
}

}  // namespace
}  // namespace kiln
