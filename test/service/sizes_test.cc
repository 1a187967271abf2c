#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/status.h"
#include "kiln/call_shapes.h"
#include "kiln/compiler.h"
#include "kiln/runner.h"

namespace kiln::sizes_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Negates an array whose dimensions are all symbols.
std::string Negation(const std::string& type, const Dims& bounds) {
  std::string symbols, names, parameters, sizes;
  for (size_t d = 0; d < bounds.size(); ++d) {
    symbols += Concat("symbol n", d, " 0..", bounds[d], "; ");
    names += Concat(d > 0 ? ", n" : "n", d);
    parameters +=
        Concat("n", d, " = s32[] parameter(", d + 1, ") s", d, " = s64[] convert(n", d, ")\n");
    sizes += Concat(", s", d);
  }
  const std::string shape = Shape(*ElementTypeNamed(type), bounds).ToString();
  return Concat("HloModule m, frontend_attributes={kiln.sizes=\"", symbols, "argument 0 [", names,
                "]; result 0 [", names, "]\"}\nENTRY e {\nx = ", shape, " parameter(0)\n",
                parameters, "p = ", shape, " custom-call(x", sizes,
                "), custom_call_target=\"kiln.spread\"\n", "y = ", shape,
                " negate(p)\nROOT r = ", shape, " custom-call(y", sizes,
                "), custom_call_target=\"kiln.compact\", backend_config=\"0\"\n}");
}

// Scales `x`, and adds a size to a cache in place.
constexpr char kMixed[] = R"(HloModule m, input_output_alias={ {1}: (2, {}, may-alias) },
  frontend_attributes={kiln.sizes="symbol b 1..4; symbol s 0..6; argument 1 [2*b + 1, 3];
    argument 2 padded [b, s + b]; result 0 [2*b + 1, 3]; result 1 padded [b, b + s]; condition s - b + 2"}
ENTRY e {
  scale = f32[] parameter(0)
  x = f32[9,3] parameter(1)
  cache = s32[4,10] parameter(2)
  b = s32[] parameter(3)
  s = s32[] parameter(4)
  one = s64[] constant(1)
  three = s64[] constant(3)
  wide = s64[] convert(b)
  twice = s64[] add(wide, wide)
  rows = s64[] add(twice, one)
  spread = f32[9,3] custom-call(x, rows, three), custom_call_target="kiln.spread"
  scales = f32[9,3] broadcast(scale), dimensions={}
  scaled = f32[9,3] multiply(spread, scales)
  y = f32[9,3] custom-call(scaled, rows, three), custom_call_target="kiln.compact", backend_config="0"
  steps = s32[4,10] broadcast(s), dimensions={}
  updated = s32[4,10] add(cache, steps)
  ROOT both = (f32[9,3], s32[4,10]) tuple(y, updated)
})";

using Edits = std::vector<std::pair<absl::string_view, absl::string_view>>;

absl::StatusOr<std::unique_ptr<HloModule>> Mixed(const Edits& edits = {}) {
  return ParseModule(absl::StrReplaceAll(absl::StrReplaceAll(kMixed, {{";\n", ";"}}), edits));
}

std::vector<std::unique_ptr<Executable>> EveryKind(const HloModule& module) {
  const std::string path = testing::TempDir() + "sizes.so";
  EXPECT_EQ(CompileToSharedLibrary(module, path), absl::OkStatus());
  std::vector<std::unique_ptr<Executable>> all;
  all.push_back(Executable::Interpret(module).value());
  all.push_back(Executable::Compile(module, {.verify_each_pass = true}, {.threads = 3}).value());
  all.push_back(Executable::Load(path).value());
  return all;
}

Literal Counting(ElementType type, const Dims& dims) {
  Literal array(Shape(type, dims));
  for (int64_t i = 0; i < array.shape().element_count(); ++i) {
    IsFloat(type) ? array.SetDouble(i, static_cast<double>(i)) : array.SetInteger(i, i);
  }
  return array;
}

// Bytes that end where an unmapped page starts.
class Fenced {
 public:
  explicit Fenced(size_t bytes) : page_(getpagesize()), mapped_((bytes / page_ + 2) * page_) {
    start_ = static_cast<char*>(
        mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(start_ + mapped_ - page_, page_, PROT_NONE);
    data = start_ + mapped_ - page_ - bytes;
  }
  Fenced(const Fenced&) = delete;
  ~Fenced() { munmap(start_, mapped_); }

  char* data;

 private:
  size_t page_, mapped_;
  char* start_;
};

void ExpectNegation(Executable& executable, const Dims& dims) {
  const Shape shape(executable.signature().arguments[0].shape.type(), dims);
  const Literal x = RandomArguments({{{"x", shape}}}, 1)[0];
  const auto exact = ParseModule(
      Concat("HloModule m ENTRY e { x = ", shape.ToString(), " parameter(0) ROOT y = negate(x) }"));
  const Fenced from(shape.byte_size()), to(shape.byte_size());
  std::ranges::copy(x.data<char>(), from.data);
  std::vector<int32_t> sizes(dims.begin(), dims.end());
  std::vector<void*> arguments = {from.data};
  for (int32_t& size : sizes) arguments.push_back(&size);
  ASSERT_EQ(executable.RunOnBuffers(arguments, std::vector<void*>{to.data}), absl::OkStatus());
  EXPECT_TRUE(Literal::CopyOf(shape, to.data) ==
              Executable::Interpret(**exact).value()->Run({x})->at(0))
      << shape.ToString();
}

TEST(Sizes, TouchOnlyTheirOwnBytes) {
  for (const char* type : {"s8", "f16", "f32", "f64", "c64"}) {
    for (const auto& executable : EveryKind(*ParseModule(Negation(type, {2, 3, 2, 5})).value())) {
      for (int64_t i = 0; i < int64_t{3} * 4 * 3 * 6; ++i)
        ExpectNegation(*executable, {i % 3, i / 3 % 4, i / 12 % 3, i / 36});
    }
  }
}

TEST(Sizes, CopyRowsOfEveryLength) {
  const auto executable = Executable::Compile(*ParseModule(Negation("s8", {3, 140})).value());
  for (int64_t length = 0; length <= 140; ++length) ExpectNegation(**executable, {3, length});
}

TEST(Sizes, ShareLargeCopiesAmongThreads) {
  const auto module = ParseModule(Negation("s64", {5, 41, 1000}));
  const auto executable = Executable::Compile(**module, {}, {.threads = 3});
  for (const Dims& dims : {Dims{5, 41, 1000}, {4, 41, 1000}, {2, 40, 1000}, {5, 37, 999}})
    ExpectNegation(**executable, dims);
}

TEST(Sizes, ComeFromTheArrays) {
  const auto module = Mixed();
  for (const auto& executable : EveryKind(**module)) {
    EXPECT_EQ(executable->signature().symbolic, (*module)->symbolic_shapes());
    const auto results =
        executable->Run({Literal::Scalar(ElementType::kF32, 2), Counting(ElementType::kF32, {5, 3}),
                         Counting(ElementType::kS32, {2, 3})});
    ASSERT_TRUE(results.ok()) << results.status();
    EXPECT_EQ(Summary(results->at(0)),
              "f32[5,3] {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28}");
    EXPECT_EQ(Summary(results->at(1)), "s32[2,3] {1, 2, 3, 4, 5, 6}");
  }
}

TEST(Sizes, ThatDisagreeAreNamed) {
  const auto executable = Executable::Interpret(**Mixed());
  const auto error = [&](const Dims& x, const Dims& cache) {
    const auto results =
        (*executable)
            ->Run({Literal(Shape(ElementType::kF32, {})), Literal(Shape(ElementType::kF32, x)),
                   Literal(Shape(ElementType::kS32, cache))});
    return std::string(results.status().message());
  };
  EXPECT_EQ(error({4, 3}, {2, 3}), "dimension 0 of argument 1 (x) is 4, which is 2*b + 1 for no b");
  EXPECT_EQ(error({11, 3}, {5, 9}),
            "dimension 0 of argument 1 (x) is 11, so the size b is 5, but must be from 1 to 4");
  EXPECT_EQ(error({5, 3}, {2, 1}),
            "dimension 1 of argument 2 (cache) is 1, so the size s is -1, but must be from 0 to 6");
  EXPECT_EQ(error({5, 3}, {3, 4}),
            "dimension 0 of argument 2 (cache) is 3, but must be b, where b = 2");
  EXPECT_EQ(error({5, 4}, {2, 3}), "dimension 1 of argument 1 (x) is 4, but must be 3");
  EXPECT_EQ(error({9, 3}, {4, 5}),
            "the sizes fail the condition -b + s + 2 >= 0, where b = 4 and s = 1");
  EXPECT_EQ(error({5}, {2, 3}), "argument 1 (x) must be f32[2*b + 1,3], not f32[5]");
}

TEST(Sizes, AreCheckedOnEveryCallBeforeAnythingIsWritten) {
  for (const auto& executable : EveryKind(**Mixed())) {
    float scale = 1;
    std::vector<float> x(27, 1), y(27);
    std::vector<int32_t> cache(40);
    int32_t b = 1, s = 1;
    const std::vector<void*> in = {&scale, x.data(), cache.data(), &b, &s},
                             out = {y.data(), cache.data()};
    const auto error = [&](int32_t new_b, int32_t new_s) {
      b = new_b, s = new_s;
      return std::string(executable->RunOnBuffers(in, out).message());
    };
    EXPECT_EQ(error(1, 1), "");
    const auto before = std::pair(y, cache);
    for (int again = 0; again < 2; ++again)
      EXPECT_EQ(error(5, 6), "the size b is 5, but must be from 1 to 4");
    EXPECT_EQ(error(1, -1), "the size s is -1, but must be from 0 to 6");
    EXPECT_THAT(error(4, 1), HasSubstr("where b = 4 and s = 1"));
    std::vector<void*> lacking = in;
    lacking[4] = nullptr;
    EXPECT_EQ(executable->RunOnBuffers(lacking, out).message(), "the size s is null");
    EXPECT_EQ(std::pair(y, cache), before);
    EXPECT_EQ(error(4, 6), "");
  }
}

TEST(Sizes, DecideWhatIsNullAndWhatOverlaps) {
  const auto executable = Executable::Compile(**ParseModule(Negation("f32", {8})));
  float memory[8] = {};
  int32_t n = 0;
  const auto error = [&](int32_t size, void* from, void* to) {
    n = size;
    return std::string(
        (*executable)->RunOnBuffers(std::vector<void*>{from, &n}, {&to, 1}).message());
  };
  EXPECT_EQ(error(0, nullptr, nullptr), "");
  EXPECT_THAT(error(1, nullptr, nullptr), HasSubstr("argument 0 is null"));
  EXPECT_EQ(error(4, memory, memory + 4), "");
  EXPECT_EQ(error(5, memory, memory + 4), "result 0 overlaps argument 0");
}

TEST(Sizes, HoldAModuleToItsSymbolicShapes) {
  const std::vector<Literal> arguments = {Literal(Shape(ElementType::kF32, {})),
                                          Literal(Shape(ElementType::kF32, {3, 3})),
                                          Literal(Shape(ElementType::kS32, {1, 1}))};
  const auto greedy = Executable::Compile(**Mixed({{"add(twice, one)", "add(twice, three)"}}));
  EXPECT_THAT(std::string((*greedy)->Run(arguments).status().message()),
              HasSubstr("gives x larger sizes"));
  const auto unbounded = Executable::Compile(**Mixed({{"result 0 [2*b + 1", "result 0 [b + 9"}}));
  EXPECT_THAT(std::string((*unbounded)->Run(arguments).status().message()),
              HasSubstr("dimension 0 of result 0 (result.0) is 10, but must be from 0 to 9"));
}

TEST(Sizes, AreVerified) {
  const auto error = [](absl::string_view from, absl::string_view to) {
    return std::string(Mixed({{from, to}}).status().message());
  };
  EXPECT_THAT(error("b 1..4", "b 4..1"), HasSubstr("expected a name and a range"));
  EXPECT_THAT(error("symbol s", "symbol */ 0..2; symbol s"), HasSubstr("so it must be s32[]"));
  EXPECT_THAT(error("symbol s 0..6", "symbol s 0..6; symbol b 1..4"), HasSubstr("must be s32[]"));
  EXPECT_THAT(error("condition s", "condition t"), HasSubstr("no expression of the known symbols"));
  EXPECT_THAT(error("condition s", "rule s"), HasSubstr("expected symbol, argument"));
  EXPECT_THAT(error("argument 1 [", "argument 3 ["), HasSubstr("no array as argument 3"));
  EXPECT_THAT(error("argument 1 [", "argument 1 [1, "), HasSubstr("but has 3 sizes"));
  EXPECT_THAT(error("1, 3];", "1, 4];"), HasSubstr("dimension 1 of argument 1 is 3, not 4"));
  EXPECT_THAT(error("multiply(spread,", "multiply(x,"), HasSubstr("only a kiln.spread may use"));
  EXPECT_THAT(error("tuple(y,", "tuple(scaled,"), HasSubstr("it must be a kiln.compact"));
  EXPECT_THAT(error("(x, rows, three)", "(x, rows)"), HasSubstr("a size for each dimension"));
  EXPECT_THAT(error("(x, rows, three)", "(x, rows, b)"), HasSubstr("a size is s32[], not s64[]"));
  EXPECT_THAT(error("2 padded", "2"), HasSubstr("argument 2 has only the room"));

  const auto module = Mixed();
  (*module)->symbolic_shapes().symbols[1] = Size::Symbol("s */", {0, 6});
  EXPECT_THAT(std::string(Verify(**module).message()), HasSubstr("symbol 1 needs a name"));
}

TEST(Sizes, SurviveFiles) {
  const auto module = Mixed({{"condition s - b + 2", "condition min(s, floordiv(b*s, 3)) - 1"}});
  for (const std::string& file : {PrintModule(**module), SerializeModule(**module).value()})
    EXPECT_EQ(ParseModule(file).value()->symbolic_shapes(), (*module)->symbolic_shapes());
  EXPECT_THAT(std::string(PrintAsStableHlo(**module).status().message()),
              HasSubstr("the symbol b"));
}

TEST(Sizes, KeepTheirNumbersWhenAParameterIsFrozen) {
  const auto module = Mixed();
  const auto freeze = [&](int64_t parameter) {
    const Literal value((*module)->parameter_shapes()[parameter]);
    return std::string(FreezeParameter(**module, parameter, value).message());
  };
  EXPECT_THAT(freeze(1), HasSubstr("its shape has the size 2*b + 1"));
  EXPECT_THAT(freeze(3), HasSubstr("it is the size b"));
  EXPECT_EQ(freeze(0), "");
  EXPECT_EQ(RunAndCompare(**module), absl::OkStatus());
}

TEST(Sizes, RuleOutAliasesOfDenseArrays) {
  const auto module = ParseModule(Negation("f32", {8}));
  EXPECT_THAT(std::string(AddAlias(**module, 0, 0).message()),
              HasSubstr("argument 0 has only the room"));
  (*module)->alias_config().donors = {{0}, {1}};
  EXPECT_EQ(Executable::Compile(**module).value()->signature().results[0].alias, -1);
}

TEST(Sizes, LendNoDenseResultToATemporary) {
  const auto module = ParseModule(
      absl::StrReplaceAll(Negation("s8", {64, 64}),
                          {{"y = s8[64,64] negate(p)",
                            "t = s8[64,64] reverse(p), dimensions={0} u = s8[64,64] opt-barrier(t) "
                            "v = s8[64,64] reverse(u), dimensions={0} y = s8[64,64] negate(v)"}}));
  ExpectNegation(*Executable::Compile(**module).value(), {1, 2});
}

TEST(Sizes, AreDrawnAsLargeAsTheConditionsAllow) {
  const auto largest = [](absl::string_view condition) {
    const auto executable = Executable::Interpret(**Mixed({{"s - b + 2", condition}}));
    return SizeSolver((*executable)->signature()).Largest();
  };
  EXPECT_THAT(largest("s")->sizes, ElementsAre(4, 6));
  EXPECT_THAT(largest("b - s - 3")->sizes, ElementsAre(4, testing::Le(1)));
  EXPECT_THAT(std::string(largest("-s - 1").status().message()), HasSubstr("-s - 1 >= 0"));
}

}  // namespace
}  // namespace kiln::sizes_test
