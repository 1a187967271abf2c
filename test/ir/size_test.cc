#include <algorithm>
#include <functional>
#include <map>
#include <random>

#include "gtest/gtest.h"
#include "ir/dims.h"
#include "kiln/sizes.h"

namespace kiln {
namespace {

const Size kA = Size::Symbol("a", {0, 13}), kB = Size::Symbol("b", {2, 6});

// A size, and the same computed with plain numbers.
struct Drawn {
  Size size;
  std::function<int64_t(int64_t a, int64_t b)> value;
};

Drawn Draw(std::mt19937& random, int depth) {
  const int64_t number = static_cast<int64_t>(random() % 9) - 3;
  if (depth == 0 || random() % 8 == 0) {
    const std::vector<Drawn> leaves = {{kA, [](int64_t a, int64_t) { return a; }},
                                       {kB, [](int64_t, int64_t b) { return b; }},
                                       {number, [=](int64_t, int64_t) { return number; }}};
    return leaves[random() % 3];
  }
  const Drawn x = Draw(random, depth - 1), y = Draw(random, depth - 1);
  const auto both = [&](auto f) -> Drawn {
    return {f(x.size, y.size),
            [=](int64_t a, int64_t b) { return f(x.value(a, b), y.value(a, b)); }};
  };
  switch (random() % 7) {
    case 0:
      return both(std::plus());
    case 1:
      return both(std::minus());
    case 2:
      return both(std::multiplies());
    case 3:
      return {Min(x.size, y.size),
              [=](int64_t a, int64_t b) { return std::min(x.value(a, b), y.value(a, b)); }};
    case 4:
      return {Max(x.size, y.size),
              [=](int64_t a, int64_t b) { return std::max(x.value(a, b), y.value(a, b)); }};
    case 5:
      return both([=](const auto& u, const auto&) { return FloorDiv(u, number + 4); });
    default:
      return {FloorDiv(x.size, y.size), [=](int64_t a, int64_t b) {
                return FloorDiv(x.value(a, b), std::max<int64_t>(y.value(a, b), 1));
              }};
  }
}

TEST(Size, KeepsItsValueAndRangeThroughSimplifyingAndPrinting) {
  std::mt19937 random(1);
  for (int i = 0; i < 3000; ++i) {
    const auto [size, value] = Draw(random, 1 + i % 4);
    const Size::Range range = size.range();
    const absl::StatusOr<Size> parsed = Size::Parse(size.ToString(), {kA, kB});
    ASSERT_TRUE(parsed.ok() || size.ToString().size() > 512) << size.ToString();
    for (int64_t a = 0; a <= 13; ++a) {
      for (int64_t b = 2; b <= 6; ++b) {
        const int64_t expected = value(a, b);
        ASSERT_EQ(size.At({{"a", a}, {"b", b}}), expected) << size.ToString();
        ASSERT_EQ(parsed.value_or(size).At({{"a", a}, {"b", b}}), expected) << size.ToString();
        ASSERT_TRUE(range.least <= expected && expected <= range.most) << size.ToString();
      }
    }
  }
}

TEST(Size, SpellsEqualSizesAlike) {
  EXPECT_EQ((kA + 1) * kB - kB, kB * kA);
  EXPECT_EQ(FloorDiv(kA * 6 + 7, 3), kA * 2 + 2);
  EXPECT_EQ(FloorDiv(FloorDiv(kA, 2), 2), FloorDiv(kA, 4));
  EXPECT_EQ(Max(kA - FloorDiv(kA, 2), 0), kA - FloorDiv(kA, 2));
  EXPECT_EQ((kA - FloorDiv(kA, 4) * 4).range(), (Size::Range{0, 3}));
}

TEST(Size, ReadsWhatJaxWrites) {
  EXPECT_EQ(Size::Parse("- a + 2*b^2 + mod(a, 3)", {kA, kB}).value(),
            kB * kB * 2 - FloorDiv(kA, 3) * 3);
  for (const char* text : {"", "c", "a +", "a b", "f(a, b)", "(a", "a^99", "99999999999999999999"})
    EXPECT_FALSE(Size::Parse(text, {kA, kB}).ok()) << text;
}

}  // namespace
}  // namespace kiln
