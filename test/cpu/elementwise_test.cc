#include "cpu/against_interpreter.h"

namespace kiln {
namespace {

// Odd, so that loops have tails.
constexpr int64_t kElementCount = 4099;

std::vector<ElementType> RealTypes() {
  std::vector<ElementType> types;
  for (const char* name :
       {"pred",          "s2",       "s4",       "s8",        "s16",        "s32",
        "s64",           "u2",       "u4",       "u8",        "u16",        "u32",
        "u64",           "f16",      "bf16",     "f32",       "f64",        "f8e5m2",
        "f8e4m3",        "f8e3m4",   "f8e4m3fn", "f8e8m0fnu", "f8e5m2fnuz", "f8e4m3fnuz",
        "f8e4m3b11fnuz", "f6e3m2fn", "f6e2m3fn", "f4e2m1fn",  "f8e5m3fnu"}) {
    types.push_back(ElementTypeNamed(name).value());
  }
  return types;
}

std::string ArrayText(ElementType type) { return Shape(type, {kElementCount}).ToString(); }

std::string Filled(ElementType type, const std::string& value) {
  return absl::StrCat(ArrayText(type), " broadcast(", Shape(type, {}).ToString(), " constant(",
                      value, "))");
}

void ExpectSameElements(ElementType type, const std::vector<std::string>& expressions,
                        double tolerance = 0) {
  std::mt19937_64 random(static_cast<int>(type));
  const Shape shape(type, {kElementCount});
  ExpectSameAsInterpreter(ModuleOf(shape, expressions),
                          {CornerLiteral(random, shape), CornerLiteral(random, shape)}, tolerance);
}

TEST(Elementwise, ConvertsBetweenAllTypes) {
  for (ElementType from : RealTypes()) {
    std::vector<std::string> conversions;
    for (ElementType to : RealTypes()) conversions.push_back(ArrayText(to) + " convert(a)");
    ExpectSameElements(from, conversions);
  }
}

TEST(Elementwise, IntegerCorners) {
  for (ElementType type : RealTypes()) {
    if (!IsInteger(type)) continue;
    ExpectSameElements(
        type, {"add(a, b)", "subtract(a, b)", "multiply(a, b)", "mulhi(a, b)", "divide(a, b)",
               "remainder(a, b)", "power(a, b)", "maximum(a, b)", "minimum(a, b)", "negate(a)",
               "not(a)", "popcnt(a)", "count-leading-zeros(a)", "shift-left(a, b)",
               "shift-right-logical(a, b)", "shift-right-arithmetic(a, b)", "xor(a, b)"});
    if (IsSigned(type)) ExpectSameElements(type, {"abs(a)", "sign(a)"});
  }
}

// Vectors whose lanes are all below 2^52 are divided as floats.
TEST(Elementwise, DividesShortIntegersOf64Bits) {
  for (ElementType type : {ElementType::kS64, ElementType::kU64}) {
    std::mt19937_64 random(1);
    const auto draw = [&](int bits) {
      const auto magnitude = static_cast<int64_t>(CornerBits(random, bits));
      return IsSigned(type) && random() % 2 == 0 ? -magnitude : magnitude;
    };
    std::vector<int64_t> a, b;
    for (int64_t i = 0; i < kElementCount; ++i) {
      const int bits = 1 + static_cast<int>(random() % 51);
      b.push_back(draw(bits));
      a.push_back(b.back() * draw(52 + (i > kElementCount / 2) - bits) + draw(1));
    }
    const Shape shape(type, {kElementCount});
    ExpectSameAsInterpreter(ModuleOf(shape, {"divide(a, b)", "remainder(a, b)"}),
                            {Literal::CopyOf(shape, a.data()), Literal::CopyOf(shape, b.data())});
  }
}

TEST(Elementwise, DividesByConstants) {
  for (ElementType type : {ElementType::kS8, ElementType::kS32, ElementType::kS64}) {
    std::vector<std::string> expressions;
    for (const char* divisor : {"0", "-1", "7", "-8"}) {
      expressions.push_back("divide(a, " + Filled(type, divisor) + ")");
      expressions.push_back("remainder(a, " + Filled(type, divisor) + ")");
    }
    ExpectSameElements(type, expressions);
  }
}

TEST(Elementwise, Predicates) {
  ExpectSameElements(ElementType::kPred,
                     {"add(a, b)", "multiply(a, b)", "maximum(a, b)", "minimum(a, b)", "xor(a, b)",
                      "not(a)", "compare(a, b), direction=LT"});
}

TEST(Elementwise, ExactFloatOps) {
  using enum ElementType;
  for (ElementType type : {kF64, kF32, kF16, kBF16, kF8E4M3FN, kF8E5M2FNUZ, kF4E2M1FN}) {
    ExpectSameElements(
        type, {"add(a, b)", "multiply(a, b)", "remainder(a, b)", "maximum(a, b)", "minimum(a, b)",
               "negate(a)", "abs(a)", "sign(a)", "floor(a)", "ceil(a)", "round-nearest-afz(a)",
               "round-nearest-even(a)", "is-finite(a)",
               "reduce-precision(a), exponent_bits=3, mantissa_bits=0",
               "reduce-precision(a), exponent_bits=8, mantissa_bits=2"});
  }
}

TEST(Elementwise, FmaOnCorners) {
  using enum ElementType;
  for (ElementType type : {kF64, kF32, kF16, kBF16, kF8E4M3FN}) {
    ExpectSameElements(type, {"fma(a, b, a)", "fma(a, a, b)", "fma(a, b, negate(multiply(a, b)))"});
  }
}

// The product is a tie for rounding, and the term that breaks it is too small for an f64 sum.
TEST(Elementwise, FmaRoundsOnce) {
  const Shape shape(ElementType::kF32, {2});
  const float factors[] = {1 + 0x1p-12F, 1 + 0x1p-12F}, terms[] = {0x1p-80F, -0x1p-80F};
  const std::vector<Literal> arguments = {Literal::CopyOf(shape, factors),
                                          Literal::CopyOf(shape, terms)};
  const std::string text = ModuleOf(shape, {"fma(a, a, b)"});
  const Literal sums =
      Executable::Interpret(*ParseModule(text).value()).value()->Run(arguments).value()[0];
  EXPECT_EQ(sums.GetDouble(0), 1 + 0x1p-11 + 0x1p-23);
  EXPECT_EQ(sums.GetDouble(1), 1 + 0x1p-11);
  ExpectSameAsInterpreter(text, arguments);
}

TEST(Elementwise, PowersOfTwoAreExact) {
  for (ElementType type : {ElementType::kF32, ElementType::kF64}) {
    const FloatFormat& format = FormatOf(type);
    const int least = 1 - format.bias - format.mantissa_bits;
    const Shape shape(type, {format.bias + 1 - least});
    Literal exponents(shape), powers(shape);
    for (int i = 0; i < shape.element_count(); ++i) {
      exponents.SetDouble(i, least + i);
      powers.SetDouble(i, std::ldexp(1.0, least + i));
    }
    ExpectSameAsInterpreter(ModuleOf(shape, {"exp2(a)", "log2(b)"}), {exponents, powers});
  }
}

TEST(Elementwise, WholePowersAndRootsAreExact) {
  std::vector<double> bases, exponents, powers, cubes;
  for (int base = -999; base <= 999; ++base) {
    double power = base;
    for (int exponent = 1; exponent < 53 && std::abs(power) < 0x1p53; ++exponent) {
      bases.push_back(base);
      exponents.push_back(exponent);
      powers.push_back(power);
      cubes.push_back(base * base * base);
      power *= base;
    }
  }
  const Shape shape(ElementType::kF64, {std::ssize(bases)});
  const auto apply = [&](const char* expression, const std::vector<double>& a, const char* cpu) {
    const Literal result =
        Executable::Compile(*ParseModule(ModuleOf(shape, {expression})).value(), {.cpu = cpu})
            .value()
            ->Run({Literal::CopyOf(shape, a.data()), Literal::CopyOf(shape, exponents.data())})
            .value()[0];
    std::vector<double> values(a.size());
    std::memcpy(values.data(), result.bytes().data(), result.bytes().size());
    return values;
  };
  for (const char* cpu : {"native", "generic"}) {
    EXPECT_EQ(apply("power(a, b)", bases, cpu), powers);
    EXPECT_EQ(apply("cbrt(a)", cubes, cpu), bases);
  }
}

// A vector takes a rare path if any lane needs it, which must not change the other lanes.
TEST(Elementwise, FunctionsGiveTheSameBitsOnOneLane) {
  std::vector<std::string> expressions = {"power(a, b)", "atan2(a, b)", "remainder(a, b)"};
  for (const char* name : {"exponential", "exp2",   "exponential-minus-one",
                           "log",         "log2",   "log-plus-one",
                           "logistic",    "tanh",   "erf",
                           "sine",        "cosine", "tan",
                           "cbrt",        "asin",   "acos",
                           "atan",        "sinh",   "cosh",
                           "asinh",       "acosh",  "atanh"}) {
    expressions.push_back(absl::StrCat(name, "(a)"));
  }
  for (ElementType type : {ElementType::kF32, ElementType::kF64}) {
    std::mt19937_64 random(1);
    const Shape many(type, {1024});
    const auto compile = [&](const Shape& shape) {
      return Executable::Compile(*ParseModule(ModuleOf(shape, expressions)).value()).value();
    };
    const Literal a = CornerLiteral(random, many), b = CornerLiteral(random, many);
    const std::vector<Literal> together = compile(many)->Run({a, b}).value();
    const auto on_one = compile(Shape(type, {}));
    for (int64_t i = 0; i < many.element_count(); ++i) {
      const auto at = [&](const Literal& x) { return Literal::Scalar(type, x.GetDouble(i)); };
      const std::vector<Literal> alone = on_one->Run({at(a), at(b)}).value();
      for (size_t f = 0; f < alone.size(); ++f)
        ASSERT_TRUE(SameElement(alone[f], at(together[f]), 0, 0)) << expressions[f] << " at " << i;
    }
  }
}

// Each operand is costly, and is needed by no lane, by some or by all, as `a` rises. Their input
// `shared` is also used after them.
TEST(Elementwise, SelectsBetweenCostlyOperands) {
  const Shape shape(ElementType::kF64, {kElementCount});
  Literal a(shape), b(shape);
  for (int64_t i = 0; i < kElementCount; ++i) {
    a.SetDouble(i, 1 + 0.001 * static_cast<double>(i));
    b.SetDouble(i, 3 + std::sin(i));
  }
  const std::string text = absl::StrCat("HloModule m\nENTRY e {\n a = ", shape.ToString(),
                                        " parameter(0)  b = ", shape.ToString(), R"( parameter(1)
    shared = multiply(a, b)
    is_low = compare(add(a, a), b), direction=LT
    is_less = compare(a, b), direction=LT
    rare = select(is_low, cbrt(exponential(a)), atan(shared))
    picked = select(is_less, log-plus-one(cosh(rare)), tanh(asinh(shared)))
    ROOT r = multiply(picked, shared)
  })");
  ExpectSameAsInterpreter(text, {a, b}, 1e-14);
}

TEST(Elementwise, FlushesDenormalsUnlessTheModuleKeepsThem) {
  const auto module = ParseModule(ModuleOf(Shape(ElementType::kF32, {}), {"log(a)"})).value();
  const Literal tiny = Literal::Scalar(ElementType::kF32, 1e-40);
  const auto log = [&] {
    return Executable::Compile(*module).value()->Run({tiny, tiny}).value()[0].GetDouble(0);
  };
  EXPECT_EQ(log(), -INFINITY);
  module->set_keeps_denormals(true);
  EXPECT_NEAR(log(), -92.1034, 1e-4);
}

TEST(Elementwise, ExtremesAgainstConstants) {
  std::vector<std::string> expressions;
  for (const char* bound : {"0", "-0", "1.5", "nan"}) {
    expressions.push_back("maximum(a, " + Filled(ElementType::kF32, bound) + ")");
    expressions.push_back("minimum(a, " + Filled(ElementType::kF32, bound) + ")");
  }
  ExpectSameElements(ElementType::kF32, expressions);
}

// The sweep in test/accuracy has more inputs, and f64.
TEST(Elementwise, BinaryFunctions) {
  const std::vector<double> values = {0,   1,   0.5, 2,    3,     1e-3,     0.999,    1.001,
                                      7.5, 101, 1e9, 1e38, 1e-30, 16777215, INFINITY, NAN};
  const Shape shape(ElementType::kF32, {4 * std::ssize(values) * std::ssize(values)});
  Literal a(shape), b(shape);
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    a.SetDouble(i, values[i / 4 % values.size()] * (i % 2 == 0 ? 1 : -1));
    b.SetDouble(i, values[i / 4 / values.size()] * (i % 4 < 2 ? 1 : -1));
  }
  constexpr double kOneUlp = 0x1.01p-23;
  ExpectSameAsInterpreter(ModuleOf(shape, {"power(a, b)", "atan2(a, b)"}), {a, b}, kOneUlp);
  ExpectSameElements(ElementType::kF32, {"power(a, b)", "atan2(a, b)"}, kOneUlp);
}

}  // namespace
}  // namespace kiln
