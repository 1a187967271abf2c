// Weights that come as codes, and those that --quantize makes, on each kind of microkernel.
#include <cmath>
#include <random>
#include <string>

#include "absl/strings/str_replace.h"
#include "cpu/against_interpreter.h"
#include "gmock/gmock.h"

namespace kiln {
namespace {

using testing::HasSubstr;
using testing::Not;

// A list that this CPU cannot head runs the best target's form, with its instruction spelled out.
#ifdef __x86_64__
const std::vector<std::string> kCpus = {"native", "x86-64", "alderlake,x86-64-v2"};
#else
const std::vector<std::string> kCpus = {"native"};
#endif

struct Frozen {
  std::unique_ptr<HloModule> module;
  Literal input;
};

// Parameter 0 stays, and the others become random constants. One whose name starts with "low" is
// below 16, and a "scale" is positive.
Frozen FreezeRandom(const std::string& body) {
  std::mt19937_64 random(1);
  Frozen frozen = {ParseModule("HloModule m\n" + body).value()};
  for (int64_t i = std::ssize(frozen.module->entry()->parameters()) - 1; i >= 0; --i) {
    const HloInstruction& parameter = *frozen.module->entry()->parameter(i);
    Literal& value = frozen.input = Literal(parameter.shape());
    for (int64_t at = 0; at < value.shape().element_count(); ++at) {
      const double normal = std::normal_distribution()(random);
      if (IsInteger(parameter.type())) {
        value.SetInteger(at, random() >> (parameter.name().starts_with("low") ? 60 : 0));
      } else {
        value.SetDouble(
            at, parameter.name().starts_with("scale") ? 0.01 + std::abs(normal) / 50 : normal);
      }
    }
    if (i > 0) EXPECT_EQ(FreezeParameter(*frozen.module, i, value), absl::OkStatus());
  }
  return frozen;
}

Literal Interpreted(const HloModule& module, const Literal& input) {
  return Executable::Interpret(module).value()->Run({input}).value()[0];
}

Literal Compiled(const HloModule& module, const Literal& input, CompileOptions options) {
  options.verify_each_pass = true;
  if (options.cpu.find(',') == std::string::npos)
    return Executable::Compile(module, options).value()->Run({input}).value()[0];
  static int count = 0;
  const std::string path =
      absl::StrCat(testing::TempDir(), "narrow", getpid(), "_", ++count, ".so");
  EXPECT_EQ(CompileToSharedLibrary(module, path, options), absl::OkStatus());
  const std::unique_ptr<Executable> library = Executable::Load(path).value();
  std::remove(path.c_str());
  return library->Run({input}).value()[0];
}

double RelativeError(const Literal& actual, const Literal& expected) {
  double errors = 0, squares = 0;
  for (int64_t i = 0; i < expected.shape().element_count(); ++i) {
    errors += std::pow(actual.GetDouble(i) - expected.GetDouble(i), 2);
    squares += std::pow(expected.GetDouble(i), 2);
  }
  return std::sqrt(errors / squares);
}

// The code must compute what the lowered module means, and that must be within `most` of what the
// user's does. Gives the first target's lowered module.
std::string ExpectClose(const std::string& body, CompileOptions options, double most) {
  SCOPED_TRACE(body);
  const auto [module, input] = FreezeRandom(body);
  const Literal expected = Interpreted(*module, input);
  std::string first;
  for (const std::string& cpu : kCpus) {
    SCOPED_TRACE(cpu);
    options.cpu = cpu;
    const std::unique_ptr<HloModule> lowered = module->Clone();
    EXPECT_EQ(RunPasses(*lowered, {"default"}, options), absl::OkStatus());
    const Literal meant = Interpreted(*lowered, input);
    EXPECT_LT(RelativeError(meant, expected), most);
    EXPECT_LT(RelativeError(Compiled(*module, input, options), meant), 1e-5);
    if (first.empty()) first = PrintModule(*lowered);
  }
  return first;
}

int64_t WeightBytes(const std::string& body, const CompileOptions& options = {}) {
  return Executable::Compile(*FreezeRandom(body).module, options).value()->weights_bytes();
}

// `formula` makes `w` from parameters 1 and up. Its columns end within a vector.
std::string ProductWith(const std::string& formula, int rows) {
  return absl::StrCat("ENTRY e { x = f32[", rows, ",256] parameter(0)\n", formula,
                      "\nROOT r = f32[", rows,
                      ",133] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0} }");
}

void ExpectScaled(const std::string& lowered, bool is_scaled = true) {
  if (kCpus.size() > 1) EXPECT_EQ(testing::Value(lowered, HasSubstr("scale_block")), is_scaled);
}

// A weight takes `bits`, and up to two more for its scales.
void ExpectPacked(const std::string& formula, int bits, bool takes_integers = true) {
  SCOPED_TRACE(formula);
  for (const int rows : {1, 19}) {
    ExpectScaled(ExpectClose(ProductWith(formula, rows), {}, 1e-6), false);
    ExpectScaled(ExpectClose(ProductWith(formula, rows), {.quantize = "int8"}, 0.01),
                 takes_integers);
  }
  EXPECT_LE(WeightBytes(ProductWith(formula, 1)), 256 * 144 * (bits + 2) / 8);
}

TEST(CodedWeights, BytesByChannel) {
  ExpectPacked(R"(q = s8[256,133] parameter(1)  scale = f32[133] parameter(2)
    c = f32[256,133] convert(q)  s = f32[256,133] broadcast(scale), dimensions={1}
    w = f32[256,133] multiply(s, c))",
               8);
}

TEST(CodedWeights, SignedNibblesByGroupWithAShift) {
  ExpectPacked(
      R"(q = s4[133,4,64] parameter(1)  scale = f32[133,4] parameter(2)  shift = f32[133,4] parameter(3)
    c = f32[133,4,64] convert(q)  s = f32[133,4,64] broadcast(scale), dimensions={0,1}
    z = f32[133,4,64] broadcast(shift), dimensions={0,1}
    m = f32[133,4,64] multiply(c, s)  a = f32[133,4,64] add(z, m)  f = f32[133,256] reshape(a)
    w = f32[256,133] transpose(f), dimensions={1,0})",
      4);
}

TEST(CodedWeights, NibblesUnpackedFromBytesWithZeroPoints) {
  ExpectPacked(
      R"(q = u8[8,16,133] parameter(1)  low = s32[8,133] parameter(2)  scale = f32[8,133] parameter(3)
    k4 = u8[] constant(4)  four = u8[8,16,133] broadcast(k4), dimensions={}
    k15 = u8[] constant(15)  mask = u8[8,16,133] broadcast(k15), dimensions={}
    lo = u8[8,16,133] and(q, mask)  hi = u8[8,16,133] shift-right-logical(q, four)
    all = u8[8,32,133] concatenate(lo, hi), dimensions={1}  wide = s32[8,32,133] convert(all)
    z = s32[8,32,133] broadcast(low), dimensions={0,2}  d = s32[8,32,133] subtract(wide, z)
    c = f32[8,32,133] convert(d)  s = f32[8,32,133] broadcast(scale), dimensions={0,2}
    m = f32[8,32,133] multiply(c, s)  w = f32[256,133] reshape(m))",
      4);
}

TEST(CodedWeights, AZeroPointThatWrapsKeepsItsMeaning) {
  ExpectPacked(R"(q = u8[256,133] parameter(1)  zero = u16[133] parameter(2)
    z = u16[256,133] broadcast(zero), dimensions={1}  wide = u16[256,133] convert(q)
    d = u16[256,133] subtract(wide, z)
    w = f32[256,133] convert(d))",
               8, false);
}

TEST(CodedWeights, AScaleForEachStepOfDepthIsStoredOnce) {
  ExpectPacked(R"(q = u8[256,133] parameter(1)  scale = f32[256] parameter(2)
    c = f32[256,133] convert(q)  s = f32[256,133] broadcast(scale), dimensions={0}
    w = f32[256,133] divide(c, s))",
               8, false);
}

TEST(CodedWeights, ScalesForRunsOfColumnsAreStoredOnce) {
  ExpectPacked(R"(q = s8[256,5,32] parameter(1)  scale = f32[256,5] parameter(2)
    c = f32[256,5,32] convert(q)  s = f32[256,5,32] broadcast(scale), dimensions={0,1}
    m = f32[256,5,32] multiply(c, s)  all = f32[256,160] reshape(m)
    cut = f32[256,133] slice(all), slice={[0:256], [0:133]}  w = f32[256,133] negate(cut))",
               8, false);
}

TEST(CodedWeights, EightBitFloats) {
  ExpectPacked(R"(q = f8e4m3fn[256,133] parameter(1)  scale = f32[133] parameter(2)
    c = f32[256,133] convert(q)  s = f32[256,133] broadcast(scale), dimensions={1}
    w = f32[256,133] multiply(c, s))",
               8, false);
}

TEST(CodedWeights, ASmallOneIsNotFoldedIntoFloats) {
  const std::string body = R"(ENTRY e { x = f32[1,64] parameter(0)  q = s4[64,64] parameter(1)
    scale = f32[64] parameter(2)  s = f32[64,64] broadcast(scale), dimensions={1}
    c = f32[64,64] convert(q)  w = f32[64,64] multiply(c, s)
    ROOT r = f32[1,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0} })";
  ExpectClose(body, {}, 1e-6);
  EXPECT_LT(WeightBytes(body), 64 * 64 * 3 / 4);
}

TEST(CodedWeights, TheSumsOfCodesKeepNoSecondCopy) {
  const std::string body =
      R"(add { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT s = s32[] add(a, b) }
    ENTRY e { x = s8[1,512] parameter(0)  q = s8[256,512] parameter(1)  wide = s32[256,512] convert(q)
      zero = s32[] constant(0)  sums = s32[256] reduce(wide, zero), dimensions={1}, to_apply=add
      y = s32[1,256] dot(x, q), lhs_contracting_dims={1}, rhs_contracting_dims={1}
      row = s32[1,256] reshape(sums)  ROOT r = s32[1,256] subtract(y, row) })";
  ExpectClose(body, {}, 1e-12);
  EXPECT_LT(WeightBytes(body), 256 * 512 * 9 / 8);
}

void ExpectQuantised(const std::string& body) {
  ExpectScaled(ExpectClose(body, {.quantize = "int8"}, 0.015));
  ExpectScaled(ExpectClose(body, {.precision = "bf16"}, 0.004), false);
}

TEST(Quantize, AWeightOnTheLeftWithBatchesAndTwoDimensionsOfDepth) {
  ExpectQuantised(R"(ENTRY e { x = f32[2,48,3,7] parameter(0)  w = f32[3,2,21,48] parameter(1)
    ROOT r = f32[2,21,7] dot(w, x), lhs_batch_dims={1}, rhs_batch_dims={0}, lhs_contracting_dims={0,3}, rhs_contracting_dims={2,1} })");
}

TEST(Quantize, AWeightThatIsRepeatedForEachBatch) {
  const std::string start = R"(ENTRY e { x = f32[3,64,5] parameter(0)  w = f32[70,64] parameter(1)
    all = f32[70,5,64] broadcast(w), dimensions={0,2}  ROOT r = )";
  ExpectQuantised(
      start +
      R"(f32[5,3,70] dot(x, all), lhs_batch_dims={2}, rhs_batch_dims={1}, lhs_contracting_dims={1}, rhs_contracting_dims={2} })");
  ExpectQuantised(
      start +
      R"(f32[5,70,3] dot(all, x), lhs_batch_dims={1}, rhs_batch_dims={2}, lhs_contracting_dims={2}, rhs_contracting_dims={1} })");
}

TEST(Quantize, ADepthOfSeveralCacheBlocks) {
  ExpectQuantised(R"(ENTRY e { x = f32[13,8800] parameter(0)  w = f32[8800,17] parameter(1)
    ROOT r = f32[13,17] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0} })");
}

TEST(Quantize, APaddedConvolutionInGroups) {
  ExpectQuantised(R"(ENTRY e { x = f32[2,64,9,6] parameter(0)  w = f32[22,32,3,3] parameter(1)
    ROOT r = f32[2,22,5,6] convolution(x, w), window={size=3x3 stride=2x1 pad=1_1x2_0}, dim_labels=bf01_oi01->bf01, feature_group_count=2 })");
}

TEST(Quantize, APrimeDepthStaysNarrowButMultipliesFloats) {
  const std::string body = R"(ENTRY e { x = f32[3,131] parameter(0)  w = f32[131,64] parameter(1)
    ROOT r = f32[3,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0} })";
  ExpectScaled(ExpectClose(body, {.quantize = "int4"}, 0.015), false);
  EXPECT_LT(WeightBytes(body, {.quantize = "int4"}), 131 * 64 * 9 / 8);
}

TEST(Quantize, TheLayersThatALoopTakesFromAStack) {
  const std::string body = R"(
    body { p = (s32[], f32[3,64], f32[3,64], f32[4,64,64]) parameter(0)
      i = s32[] get-tuple-element(p), index=0  x = f32[3,64] get-tuple-element(p), index=1
      sum = f32[3,64] get-tuple-element(p), index=2  all = f32[4,64,64] get-tuple-element(p), index=3
      zero = s32[] constant(0)  one = s32[] constant(1)  next = s32[] add(i, one)
      layer = f32[1,64,64] dynamic-slice(all, i, zero, zero), dynamic_slice_sizes={1,64,64}
      w = f32[64,64] reshape(layer)
      y = f32[3,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      more = f32[3,64] add(sum, y)  ROOT t = tuple(next, x, more, all) }
    test { p = (s32[], f32[3,64], f32[3,64], f32[4,64,64]) parameter(0)
      i = s32[] get-tuple-element(p), index=0  n = s32[] constant(4)  ROOT c = pred[] compare(i, n), direction=LT }
    ENTRY e { x = f32[3,64] parameter(0)  w = f32[4,64,64] parameter(1)  zero = s32[] constant(0)
      t = tuple(zero, x, x, w)  l = while(t), condition=test, body=body
      ROOT r = f32[3,64] get-tuple-element(l), index=2 })";
  ExpectQuantised(body);
  ExpectScaled(ExpectClose(body, {.quantize = "int4"}, 0.1));
  EXPECT_LT(WeightBytes(body, {.quantize = "int4"}), 4 * 64 * 64 * 5 / 8);
}

TEST(Quantize, ATiedEmbeddingIsStoredOnce) {
  for (const int tokens : {1, 5}) {
    const std::string body = absl::StrReplaceAll(
        R"(ENTRY e { low = s32[N] parameter(0)  w = f32[320,64] parameter(1)
      x = f32[N,64] gather(w, low), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,64}
      ROOT r = f32[N,320] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={1} })",
        {{"N,", absl::StrCat(tokens, ",")}, {"[N]", absl::StrCat("[", tokens, "]")}});
    ExpectQuantised(body);
    ExpectClose(body, {}, 1e-6);
    EXPECT_LT(WeightBytes(body), 320 * 64 * 5);
    EXPECT_LT(WeightBytes(body, {.precision = "bf16"}), 320 * 64 * 3);
    EXPECT_LT(WeightBytes(body, {.quantize = "int4"}), 320 * 64 * 3 / 2);
  }
}

TEST(Quantize, AnglesAndOtherUsesOfAWeightStayExact) {
  const auto [module, input] = FreezeRandom(R"(ENTRY e { low = s32[3] parameter(0)
    angles = f32[256,64] parameter(1)  w = f32[64,64] parameter(2)
    a = f32[3,64] gather(angles, low), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,64}
    x = f32[3,64] cosine(a)  y = f32[3,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    rows = f32[3,64] slice(w), slice={[0:3], [0:64]}  sum = f32[3,64] add(rows, x)
    ROOT r = tuple(sum, y) })");
  EXPECT_LT(
      RelativeError(Compiled(*module, input, {.quantize = "int8"}), Interpreted(*module, input)),
      1e-6);
}

TEST(Quantize, AnExceptionSparesTheInputToo) {
  const std::string body =
      ProductWith("codes = s8[256,133] parameter(1)  w = f32[256,133] convert(codes)", 3);
  ExpectScaled(ExpectClose(body, {.quantize = "int8", .quantize_except = {"cod*"}}, 1e-6), false);
}

TEST(Quantize, AnInputThatIsNotFiniteSpoilsOnlyItsRowAndTinyOnesKeepTheirSize) {
  auto [module, input] = FreezeRandom(ProductWith("w = f32[256,133] parameter(1)", 5));
  const double factors[] = {0, 1e-33, 1e33};
  for (int64_t i = 0; i < 3 * 256; ++i) input.SetDouble(i, input.GetDouble(i) * factors[i / 256]);
  input.SetDouble(3 * 256 + 7, NAN);
  input.SetDouble(4 * 256 + 7, -INFINITY);
  const Literal expected = Interpreted(*module, input);
  for (const std::string& cpu : kCpus) {
    const Literal actual = Compiled(*module, input, {.cpu = cpu, .quantize = "int8"});
    for (int64_t i = 0; i < 3 * 133; ++i)
      EXPECT_NEAR(actual.GetDouble(i), expected.GetDouble(i), factors[i / 133]) << cpu << " " << i;
    for (int64_t i = 3 * 133; i < 5 * 133; ++i) EXPECT_FALSE(std::isfinite(actual.GetDouble(i)));
  }
}

}  // namespace
}  // namespace kiln
