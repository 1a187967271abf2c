#include "absl/strings/substitute.h"
#include "cpu/against_interpreter.h"

namespace kiln {
namespace {

// Sorts rows of `type` together with a second operand and their indices. `comparator` sees the
// first operand as `a` and `b`, and the second as `c` and `d`.
std::string SortModule(ElementType type, int64_t length, const std::string& comparator) {
  return absl::Substitute(R"(HloModule m
    less {
      a = $0[] parameter(0)
      b = $0[] parameter(1)
      c = s8[] parameter(2)
      d = s8[] parameter(3)
      i = s32[] parameter(4)
      j = s32[] parameter(5)
      $2
    }
    ENTRY e {
      x = $0[2,$1] parameter(0)
      y = s8[2,$1] parameter(1)
      positions = s32[2,$1] iota(), iota_dimension=1
      ROOT sorted = sort(x, y, positions), dimensions={1}, is_stable=true, to_apply=less
    })",
                          std::string(Name(type)), length, comparator);
}

std::vector<Literal> SortArguments(ElementType type, int64_t length) {
  std::mt19937_64 random(length);
  return {CornerLiteral(random, Shape(type, {2, length})),
          CornerLiteral(random, Shape(ElementType::kS8, {2, length}))};
}

void ExpectSameOrder(ElementType type, int64_t length, const std::string& comparator) {
  ExpectSameAsInterpreter(SortModule(type, length, comparator), SortArguments(type, length));
}

void ExpectSameTop(const Literal& rows, int64_t k, bool largest) {
  ExpectSameAsInterpreter(absl::Substitute("HloModule m\nENTRY e {\n x = $0 parameter(0)\n"
                                           " ROOT top = topk(x), k=$1, largest=$2\n}",
                                           rows.shape().ToString(), k, largest),
                          {rows});
}

TEST(Sort, RowsOfEveryAlgorithm) {
  for (int64_t length : {1, 2, 7, 33, 128, 129, 1100, 8200}) {
    ExpectSameOrder(ElementType::kF32, length, "r = compare(a, b), direction=LT, type=TOTALORDER");
  }
}

TEST(Sort, KeysOfEveryWidth) {
  using enum ElementType;
  for (ElementType type : {kPred, kS4, kU8, kS16, kU32, kS64, kU64}) {
    ExpectSameOrder(type, 200, "r = compare(a, b), direction=GT");
  }
  for (ElementType type : {kBF16, kF64}) {
    ExpectSameOrder(type, 50, "r = compare(b, a), direction=LT, type=TOTALORDER");
  }
}

TEST(Sort, ZerosTieOutsideTheTotalOrder) {
  ExpectSameOrder(ElementType::kF4E2M1FN, 100, "r = compare(a, b), direction=LT");
}

TEST(Sort, FunctionOfTheOperands) {
  ExpectSameOrder(ElementType::kS8, 300,
                  "r = compare(multiply(a, c), multiply(b, d)), direction=LT");
}

TEST(Sort, SeveralKeys) {
  for (int64_t length : {40, 400}) {
    ExpectSameOrder(ElementType::kS4, length, R"(
      first = compare(a, b), direction=LT
      tie = compare(a, b), direction=EQ
      second = compare(c, d), direction=GT
      r = or(first, and(tie, second)))");
  }
}

TEST(Sort, AnyComparator) {
  for (int64_t length : {1, 2, 13, 1000}) {
    ExpectSameOrder(ElementType::kS4, length, R"(
      first = compare(a, b), direction=LT
      tie = compare(a, b), direction=EQ
      second = compare(c, d), direction=GT
      r = select(tie, second, first))");
  }
}

TEST(Sort, InconsistentComparatorStillPermutes) {
  constexpr int64_t kLength = 777;
  auto module =
      ParseModule(SortModule(ElementType::kS8, kLength, "r = compare(a, d), direction=LT"));
  const std::vector<Literal> results = Executable::Compile(*module.value())
                                           .value()
                                           ->Run(SortArguments(ElementType::kS8, kLength))
                                           .value();
  std::vector<int> seen(kLength);
  for (int32_t position : results[2].data<int32_t>()) ++seen.at(position);
  EXPECT_EQ(seen, std::vector<int>(kLength, 2));
}

// The comparator that JAX gives every sort of floats: zeros tie, and so do NaNs, which go last.
std::string JaxLess(const std::string& type, const std::string& more_parameters = "") {
  std::string text = "HloModule m\nless {\n";
  for (int i : {0, 1}) {
    text += absl::Substitute(R"(p$1 = $0[] parameter($1)
      is_zero$1 = compare(p$1, $0[] constant(0)), direction=EQ
      is_nan$1 = compare(p$1, p$1), direction=NE
      k$1 = select(is_nan$1, $0[] constant(nan), select(is_zero$1, $0[] constant(0), p$1))
    )",
                             type, i);
  }
  return text + more_parameters + " ROOT r = compare(k0, k1), direction=LT, type=TOTALORDER\n}\n";
}

// Rows of each kind that a quicksort treats in its own way.
std::vector<Literal> RowsOfEveryKind(const Shape& shape) {
  std::mt19937_64 random(shape.element_count());
  const std::function<double(int64_t)> kinds[] = {
      [&](int64_t) { return random() % 5 == 0 ? -0.0 : random() % 3 * 1.0; },
      [&](int64_t i) { return i / 8 + (random() % 100 == 0 ? 3 : 0); },
      [](int64_t i) { return -i; },
      [&](int64_t i) { return i % 50 == 0 ? 1e30 : 1 + random() % 999 * 0x1p-52; },
  };
  std::vector<Literal> rows = {CornerLiteral(random, shape)};
  for (const auto& kind : kinds) {
    Literal& row = rows.emplace_back(shape);
    for (int64_t i = 0; i < shape.element_count(); ++i) row.SetDouble(i, kind(i));
  }
  return rows;
}

// Bit for bit, so that it also matters which NaN goes where.
void ExpectSameBits(const std::string& text) {
  const auto module = ParseModule(text);
  ASSERT_TRUE(module.ok()) << module.status() << text;
  const auto interpreted = Executable::Interpret(**module).value();
  std::vector<std::unique_ptr<Executable>> compiled;
  for (const char* cpu : {"native", "generic"}) {
    const CompileOptions options = {.cpu = cpu, .strict_numerics = true, .verify_each_pass = true};
    compiled.push_back(Executable::Compile(**module, options).value());
  }
  for (const Literal& rows : RowsOfEveryKind((*module)->entry()->parameter(0)->shape())) {
    const std::vector<Literal> expected = interpreted->Run({rows}).value();
    for (const auto& executable : compiled) {
      const std::vector<Literal> actual = executable->Run({rows}).value();
      for (size_t r = 0; r < expected.size(); ++r) {
        EXPECT_TRUE(std::ranges::equal(actual[r].bytes(), expected[r].bytes())) << r << text;
      }
    }
  }
}

// `uses` follow `s`, which is `x` sorted.
void ExpectSameAfterSort(const std::string& type, const std::string& dims, int dimension,
                         const std::string& uses = "") {
  ExpectSameBits(JaxLess(type) + absl::Substitute(R"(ENTRY e {
      x = $0[$1] parameter(0)
      s = sort(x), dimensions={$2}, to_apply=less
      $3
    })",
                                                  type, dims, dimension, uses));
}

void ExpectSameArgsort(const std::string& type, const std::string& dims, int dimension,
                       const std::string& uses = "") {
  ExpectSameBits(JaxLess(type, "i = s32[] parameter(2)  j = s32[] parameter(3)") +
                 absl::Substitute(R"(ENTRY e {
      x = $0[$1] parameter(0)
      positions = s32[$1] iota(), iota_dimension=$2
      both = sort(x, positions), dimensions={$2}, is_stable=true, to_apply=less
      s = get-tuple-element(both), index=1
      $3
    })",
                                  type, dims, dimension, uses));
}

TEST(Sort, ZerosAndNansOfOneArrayKeepTheirOrder) {
  ExpectSameAfterSort("f32", "2,77", 1);
  ExpectSameAfterSort("f32", "8201", 0);
  ExpectSameAfterSort("f64", "2,700", 1);
  ExpectSameAfterSort("bf16", "700", 0);
}

TEST(Sort, KeysTooWideToShareAnItemWithTheirIndex) {
  ExpectSameArgsort("f64", "2,700", 1);
  ExpectSameArgsort("f64", "8201", 0);
}

TEST(Sort, ShortRowsAlongAnyDimension) {
  ExpectSameAfterSort("f32", "9,37", 0);
  ExpectSameAfterSort("f32", "37,6", 1);
  ExpectSameArgsort("f64", "3,11,5", 1);
}

TEST(Sort, FewPlacesAreRead) {
  const std::string few = R"(
    middle = slice(s), slice={[0:2], [400:402]}
    reversed = reverse(s), dimensions={1}
    last = slice(reversed), slice={[0:2], [0:3]}
    places = s64[3,1] constant({{-4}, {77}, {99999}})
    taken = gather(s, places), offset_dims={1}, collapsed_slice_dims={1}, start_index_map={1},
      index_vector_dim=1, slice_sizes={2,1}
    corner = slice(x), slice={[0:1], [600:601]}
    start = s32[] reshape(s32[1,1] convert(corner))
    window = dynamic-slice(s, start, start), dynamic_slice_sizes={2,5}
    ROOT r = tuple(middle, last, taken, window))";
  for (const char* dims : {"2,900", "2,8300"}) {
    ExpectSameAfterSort("f32", dims, 1, few);
    ExpectSameArgsort("f64", dims, 1, few);
  }
  ExpectSameAfterSort("f32", "2000", 0, "first = slice(s), slice={[0:9]}");
}

TEST(TopK, ShortAndLongRows) {
  using enum ElementType;
  std::mt19937_64 random(1);
  for (ElementType type : {kF32, kBF16, kF64, kS8}) {
    ExpectSameTop(CornerLiteral(random, Shape(type, {3, 9})), 9, /*largest=*/true);
    ExpectSameTop(CornerLiteral(random, Shape(type, {3, 131})), 1, /*largest=*/false);
    ExpectSameTop(CornerLiteral(random, Shape(type, {2, 5003})), 100, /*largest=*/true);
  }
}

TEST(TopK, ManyRowsOrManyKept) {
  std::mt19937_64 random(2);
  ExpectSameTop(CornerLiteral(random, Shape(ElementType::kF32, {21, 8})), 2, /*largest=*/true);
  ExpectSameTop(CornerLiteral(random, Shape(ElementType::kF32, {9001})), 900, /*largest=*/true);
}

TEST(TopK, EqualAndAscendingRows) {
  Literal row(Shape(ElementType::kF32, {3001}));
  ExpectSameTop(row, 40, /*largest=*/true);
  for (int i = 0; i < 3001; ++i) row.SetDouble(i, i);
  ExpectSameTop(row, 40, /*largest=*/true);
}

}  // namespace
}  // namespace kiln
