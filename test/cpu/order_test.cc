// What regrouping the terms of a reduction or a scan must leave as it is.
#include "absl/strings/substitute.h"
#include "cpu/against_interpreter.h"

namespace kiln {
namespace {

Literal RunOnOne(const std::string& text, const Literal& x, const CompileOptions& options = {}) {
  return Executable::Compile(*ParseModule(text).value(), options).value()->Run({x}).value()[0];
}

// The running `op` of `rows` rows of `length` elements.
std::string ScanModule(const std::string& op, ElementType type, int64_t rows, int64_t length,
                       bool reverse) {
  return absl::Substitute(R"(HloModule m
    f { a = $0[] parameter(0)  b = $0[] parameter(1)  ROOT c = $1(a, b) }
    ENTRY e {
      x = $0[$2,$3] parameter(0)
      ROOT y = reduce-window(x, $0[] constant($4)), window={size=1x$3 pad=0_0x$5_$6}, to_apply=f
    })",
                          std::string(Name(type)), op, rows, length, op == "add" ? 0 : 1,
                          reverse ? 0 : length - 1, reverse ? length - 1 : 0);
}

TEST(Order, ArgMaxFindsTheFirstNan) {
  for (int length : {20, 100, 1000, 40000}) {
    const std::string text = absl::Substitute(R"(HloModule m
      f {
        a = f32[] parameter(0)  i = s32[] parameter(1)  b = f32[] parameter(2)  j = s32[] parameter(3)
        above = compare(a, b), direction=GT
        nan = compare(a, a), direction=NE
        equal = compare(a, b), direction=EQ
        earlier = compare(i, j), direction=LT
        wins = or(above, nan)
        ROOT r = tuple(select(wins, a, b), select(or(wins, and(equal, earlier)), i, j))
      }
      ENTRY e {
        x = f32[$0] parameter(0)
        n = s32[$0] iota(), iota_dimension=0
        r = reduce(x, n, f32[] constant(-inf), s32[] constant(0)), dimensions={0}, to_apply=f
        ROOT at = get-tuple-element(r), index=1
      })",
                                              length);
    Literal x(Shape(ElementType::kF32, {length}));
    for (int at : {5, 16, length - 1}) x.SetDouble(at, NAN);
    for (const char* cpu : {"native", "generic"})
      EXPECT_EQ(RunOnOne(text, x, {.cpu = cpu}).GetInteger(0), 5) << length << " on " << cpu;
  }
}

// Maps x => a x + b compose in order, and wrapping integers do so exactly.
TEST(Order, RunsThatAreFoldedSideBySideJoinInOrder) {
  for (const Dims& dims : {Dims{16, 2}, Dims{37, 3}, Dims{35, 8}, Dims{100, 16}, Dims{3, 33, 4}}) {
    const Shape shape(ElementType::kS32, dims);
    const std::string text = absl::Substitute(R"(HloModule m
      f {
        a = s32[] parameter(0)  b = s32[] parameter(1)  c = s32[] parameter(2)  d = s32[] parameter(3)
        ROOT r = tuple(multiply(a, c), add(multiply(b, c), d))
      }
      ENTRY e {
        x = $0 parameter(0)
        y = $0 parameter(1)
        ROOT r = reduce(x, y, s32[] constant(1), s32[] constant(0)), dimensions={$1}, to_apply=f
      })",
                                              shape.ToString(), dims.size() == 2 ? "0" : "0,1");
    std::mt19937_64 random(dims[0]);
    Literal odd(shape);
    for (int64_t i = 0; i < shape.element_count(); ++i)
      odd.SetDouble(i, static_cast<double>(random() % 1000 | 1));
    ExpectSameAsInterpreter(text, {odd, CornerLiteral(random, shape)});
  }
}

void ExpectRunningSumHolds(ElementType type, int64_t rows, int64_t length, bool reverse,
                           bool strict) {
  SCOPED_TRACE(absl::StrCat(std::string(Name(type)), " ", length, " ", reverse, " ", strict));
  std::mt19937_64 random(length);
  Literal x(Shape(type, {rows, length}));
  for (int64_t i = 0; i < rows * length; ++i)
    x.SetDouble(i, random() % 2 == 0 ? 0 : std::exp(-static_cast<double>(random() % 1000) / 100));
  const Literal sums =
      RunOnOne(ScanModule("add", type, rows, length, reverse), x, {.strict_numerics = strict});
  for (int64_t row = 0; row < rows; ++row) {
    double before = 0;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t i = row * length + (reverse ? length - 1 - step : step);
      const double sum = sums.GetDouble(i);
      ASSERT_TRUE(x.GetDouble(i) == 0 ? sum == before : sum >= before) << "at " << i;
      before = sum;
    }
    ASSERT_GT(before, length > 100 ? 1 : -1);
  }
}

TEST(Order, ARunningSumNeverFallsAndStaysAtAZero) {
  for (int64_t length : {3, 12, 50, 256, 1000, 70001}) {
    for (bool reverse : {false, true})
      ExpectRunningSumHolds(ElementType::kF32, length < 1000 ? 200 : 2, length, reverse, false);
  }
  for (ElementType type : {ElementType::kBF16, ElementType::kF64}) {
    for (bool strict : {false, true}) ExpectRunningSumHolds(type, 4, 999, false, strict);
  }
}

TEST(Order, ExactScansAndWideWindows) {
  std::mt19937_64 random(3);
  for (const char* window : {"size=1x300 pad=0_0x299_0", "size=1x300 pad=0_0x0_299",
                             "size=1x101 pad=0_0x50_50", "size=2x13 pad=1_0x-2_9 rhs_dilate=1x3"}) {
    for (auto [type, op] : {std::pair(ElementType::kF32, "minimum"), {ElementType::kS32, "add"}}) {
      ExpectSameAsInterpreter(absl::Substitute(R"(HloModule m
        f { a = $0[] parameter(0)  b = $0[] parameter(1)  ROOT c = $1(a, b) }
        ENTRY e {
          x = $0[3,300] parameter(0)
          ROOT y = reduce-window(x, $0[] constant(0)), window={$2}, to_apply=f
        })",
                                               std::string(Name(type)), op, window),
                              {CornerLiteral(random, Shape(type, {3, 300}))});
    }
  }
}

TEST(Order, AComplexRunningSumIsThatOfItsParts) {
  const std::string real = ScanModule("add", ElementType::kF32, 1, 300, false);
  Literal x(Shape(ElementType::kF32, {1, 300}));
  for (int64_t i = 0; i < 300; ++i) x.SetDouble(i, i % 3 / (1.0 + i));
  const Literal parts = RunOnOne(R"(HloModule m
    f { a = c64[] parameter(0)  b = c64[] parameter(1)  ROOT c = add(a, b) }
    ENTRY e {
      x = f32[1,300] parameter(0)
      sums = reduce-window(complex(x, x), c64[] constant((0, 0))), window={size=1x300 pad=0_0x299_0}, to_apply=f
      ROOT y = imag(sums)
    })",
                                 x);
  EXPECT_TRUE(parts == RunOnOne(real, x));
}

TEST(Order, ALongRunningSumDoesNotDrift) {
  constexpr int64_t kLength = 1 << 20;
  Literal x(Shape(ElementType::kF32, {1, kLength}));
  std::ranges::fill(x.mutable_data<float>(), 0.1F);
  const Literal sums = RunOnOne(ScanModule("add", ElementType::kF32, 1, kLength, false), x);
  EXPECT_NEAR(sums.GetDouble(kLength - 1) / kLength, 0.1, 1e-7);
}

TEST(Order, ARunningProductIsThatOfALoop) {
  for (int64_t length : {3, 16, 60, 5000}) {
    for (bool reverse : {false, true}) {
      // A ramp from zero, and a row whose neighbours overflow though the whole stays in range.
      Literal x(Shape(ElementType::kF32, {2, length})), products(x.shape());
      for (int64_t row : {0, 1}) {
        float product = 1;
        for (int64_t step = 0; step < length; ++step) {
          const int64_t i = row * length + (reverse ? length - 1 - step : step);
          const float term = row == 0 ? step * 1e20F : step % 4 % 3 == 0 ? 0x1p-100F : 0x1p100F;
          x.SetDouble(i, term);
          products.SetDouble(i, product *= term);
        }
      }
      EXPECT_TRUE(RunOnOne(ScanModule("multiply", ElementType::kF32, 2, length, reverse), x) ==
                  products)
          << length << " " << reverse;
    }
  }
}

}  // namespace
}  // namespace kiln
