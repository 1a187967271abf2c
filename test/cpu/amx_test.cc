// The machine code for AMX, on a software model of it or on a processor that has it.
#ifdef __x86_64__

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <random>
#include <stdexcept>
#include <string>

#include "absl/strings/str_replace.h"
#include "cpu/against_interpreter.h"
#include "cpu/amx_model.h"
#include "gmock/gmock.h"
#include "kiln/runner.h"
#include "runtime/program.h"
#include "service/native_executable.h"

namespace kiln::amx_test {
namespace {

class Amx : public testing::Test {
 protected:
  void SetUp() override {
    if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "the code around the tiles needs AVX2";
  }

  // Without the runtime's check of the processor, which test/runtime/amx.test covers.
  static std::unique_ptr<Executable> Load(const HloModule& module, const CompileOptions& options,
                                          bool takes_fallback = false) {
    static int count = 0;
    const std::string path =
        absl::StrCat(testing::TempDir(), "amx-", getpid(), "-", ++count, ".so");
    const absl::Status status = CompileToSharedLibrary(module, path, options);
    if (!status.ok()) throw std::runtime_error(status.ToString());
    const auto* compiled =
        static_cast<const kiln_program*>(dlsym(dlopen(path.c_str(), RTLD_NOW), "model_program"));
    std::filesystem::remove(path);
    auto program = std::make_shared<kiln_program>(takes_fallback ? *compiled->fallback : *compiled);
    program->cpuid_count = program->xcr0 = 0;
    return StartProgram(program, {.threads = 3}).value();
  }

  // Bytes of every value, or small whole numbers, whose sums no order of addition rounds.
  Literal Numbers(const Shape& shape) {
    if (IsInteger(shape.type())) return CornerLiteral(random_, shape);
    Literal literal(shape);
    for (int64_t i = 0; i < shape.element_count(); ++i)
      literal.SetDouble(i, static_cast<double>(random_() % 15) - 7);
    return literal;
  }

  // The last `constants` parameters are frozen.
  std::unique_ptr<HloModule> Parse(const std::string& text, int constants) {
    std::unique_ptr<HloModule> module = ParseModule(text).value();
    for (; constants > 0; --constants) {
      const std::vector<Shape> shapes = module->parameter_shapes();
      EXPECT_EQ(FreezeParameter(*module, shapes.size() - 1, Numbers(shapes.back())),
                absl::OkStatus());
    }
    return module;
  }

  std::vector<Literal> Arguments(const HloModule& module) {
    std::vector<Literal> arguments;
    for (const Shape& shape : module.parameter_shapes()) arguments.push_back(Numbers(shape));
    return arguments;
  }

  std::vector<Literal> RunOnTiles(Executable& executable, const std::vector<Literal>& arguments) {
    AmxModel::products = 0;
    std::vector<Literal> results = executable.Run(arguments).value();
    EXPECT_TRUE(has_hardware_ || AmxModel::products > 0) << "AMX was not used";
    EXPECT_EQ(AmxModel::configured_threads, 0);
    return results;
  }

  // In `body`, LEFT, RIGHT and WIDE are types.
  void ExpectExact(const std::string& body, int constants = 1, size_t kinds = 2) {
    const std::array<const char*, 3> types[] = {{"s8", "s8", "s32"}, {"bf16", "bf16", "f32"},
                                                {"u8", "s8", "s32"}, {"s8", "u8", "s16"},
                                                {"u8", "u8", "u32"}, {"bf16", "bf16", "bf16"}};
    for (const auto& [left, right, wide] : std::span(types).first(kinds)) {
      const std::string text =
          absl::StrReplaceAll(body, {{"LEFT", left}, {"RIGHT", right}, {"WIDE", wide}});
      SCOPED_TRACE(text);
      const auto module = Parse("HloModule m\n" + text, constants);
      const std::vector<Literal> arguments = Arguments(*module);
      EXPECT_EQ(CompareResults(RunOnTiles(*Load(*module, options_), arguments),
                               Executable::Interpret(*module).value()->Run(arguments).value(),
                               /*exact=*/true),
                absl::OkStatus());
    }
  }

  // The interpreter runs what the passes make, which says how weights and inputs are rounded.
  void ExpectQuantisedAgrees(const std::string& body, int constants = 1) {
    for (const char* format : {"int8", "int4"}) {
      SCOPED_TRACE(format);
      options_.quantize = format;
      const auto module = Parse("HloModule m\n" + body, constants);
      const std::vector<Literal> arguments = Arguments(*module);
      const std::vector<Literal> results = RunOnTiles(*Load(*module, options_), arguments);
      ASSERT_EQ(RunPasses(*module, {"default"}, options_), absl::OkStatus());
      EXPECT_THAT(PrintModule(*module), testing::HasSubstr("scale_block"));
      EXPECT_EQ(
          CompareResults(results, Executable::Interpret(*module).value()->Run(arguments).value()),
          absl::OkStatus());
    }
  }

  static std::string Dot(int rows, int depth, int columns) {
    return absl::StrCat("ENTRY e { x = LEFT[", rows, ",", depth, "] parameter(0)  w = RIGHT[",
                        depth, ",", columns, "] parameter(1)  ROOT r = WIDE[", rows, ",", columns,
                        "] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0} }");
  }
  static std::string InF32(const std::string& body) {
    return absl::StrReplaceAll(body, {{"LEFT", "f32"}, {"RIGHT", "f32"}, {"WIDE", "f32"}});
  }

  // ARCH_REQ_XCOMP_PERM, for XFEATURE_XTILEDATA.
  const bool has_hardware_ = syscall(SYS_arch_prctl, 0x1023, 18) == 0;
  const AmxModel model_;
  CompileOptions options_ = {.cpu = "x86-64-v3+amx", .verify_each_pass = true};
  std::mt19937_64 random_{1};
};

TEST_F(Amx, EachTypeOfFactors) { ExpectExact(Dot(37, 128, 53), 1, 6); }

TEST_F(Amx, FewRowsAndShortChunks) { ExpectExact(Dot(9, 120, 7)); }

TEST_F(Amx, BlocksOfDepthThatOverlap) { ExpectExact(Dot(49, 131 * 64, 16)); }

TEST_F(Amx, ManyTasks) { ExpectExact(Dot(130, 256, 200), 1, 1); }

TEST_F(Amx, TransposedOperandsThatAreNotConstant) {
  ExpectExact(R"(ENTRY e { x = LEFT[96,129] parameter(0)  w = RIGHT[17,96] parameter(1)
    ROOT r = WIDE[129,17] dot(x, w), lhs_contracting_dims={0}, rhs_contracting_dims={1} })",
              0);
}

TEST_F(Amx, BatchesAndAnEpilogue) {
  ExpectExact(R"(ENTRY e { x = LEFT[2,20,3,32] parameter(0)  w = RIGHT[32,35,2,3] parameter(1)
    y = WIDE[2,20,35] dot(x, w), lhs_batch_dims={0}, rhs_batch_dims={2}, lhs_contracting_dims={2,3}, rhs_contracting_dims={3,0}
    ROOT r = WIDE[2,20,35] abs(y) })");
}

constexpr char kConvolution[] =
    R"(ENTRY e { x = LEFT[1,9,8,64] parameter(0)  w = RIGHT[3,3,64,40] parameter(1)
    ROOT r = WIDE[1,5,8,40] convolution(x, w), window={size=3x3 stride=2x1 pad=1_1x2_0}, dim_labels=b01f_01io->b01f })";

TEST_F(Amx, AConvolution) { ExpectExact(kConvolution); }

TEST_F(Amx, ScaledBlocks) { ExpectQuantisedAgrees(InF32(Dot(50, 192, 90))); }

TEST_F(Amx, ScaledBlocksInSeveralBlocksOfDepth) {
  ExpectQuantisedAgrees(InF32(Dot(35, 131 * 64, 16)));
}

TEST_F(Amx, AScaledConvolution) { ExpectQuantisedAgrees(InF32(kConvolution)); }

TEST_F(Amx, TheNextCpuOfAListSharesTheWeights) {
  options_.cpu += ",x86-64-v3";
  const auto module = Parse("HloModule m\n" + InF32(Dot(20, 128, 48)), 1);
  const std::vector<Literal> arguments = Arguments(*module);
  for (const char* format : {"int8", "int4"}) {
    options_.quantize = format;
    EXPECT_EQ(CompareResults(RunOnTiles(*Load(*module, options_), arguments),
                             Load(*module, options_, true)->Run(arguments).value()),
              absl::OkStatus());
  }
}

TEST_F(Amx, RowsThatVary) {
  const auto module = Parse(R"(HloModule m
    ENTRY e { x = f32[<=3,<=40,128] parameter(0)  w = f32[128,48] parameter(1)
    ROOT r = f32[<=3,<=40,48] dot(x, w), lhs_contracting_dims={2}, rhs_contracting_dims={0} })",
                            1);
  for (const auto& [format, precision] : {std::pair("int8", ""), {"int4", ""}, {"", "bf16"}}) {
    options_.quantize = format;
    options_.precision = precision;
    const auto compiled = Load(*module, options_);
    const auto lowered = module->Clone();
    ASSERT_EQ(RunPasses(*lowered, {"default"}, options_), absl::OkStatus());
    const auto interpreter = Executable::Interpret(*lowered).value();
    for (const auto& [batch, length] : {std::pair(3, 40), {1, 1}, {2, 8}, {1, 17}, {3, 11}}) {
      const std::vector<Literal> arguments = {Numbers(Shape(ElementType::kF32, {3, 40, 128})),
                                              Literal::Scalar(ElementType::kS32, batch),
                                              Literal::Scalar(ElementType::kS32, length)};
      EXPECT_EQ(
          CompareResults(RunOnTiles(*compiled, arguments), interpreter->Run(arguments).value()),
          absl::OkStatus())
          << format << precision << " at " << batch << " by " << length;
    }
  }
}

TEST_F(Amx, ItIsNeverADefault) {
  const auto module = Parse(absl::StrReplaceAll("HloModule m\n" + Dot(32, 64, 32),
                                                {{"LEFT", "s8"}, {"RIGHT", "s8"}, {"WIDE", "s32"}}),
                            1);
  const auto code = [&](const char* cpu) {
    return PrintKernels(*module, CodeStage::kAssembly, {.cpu = cpu}).value();
  };
  EXPECT_THAT(code("sapphirerapids+amx"), testing::HasSubstr("tdpbusd"));
  for (const char* cpu : {"sapphirerapids", "graniterapids", "native"})
    EXPECT_THAT(code(cpu), testing::Not(testing::HasSubstr("tile"))) << cpu;
}

TEST_F(Amx, TheModelFaultsAsAProcessorDoes) {
  if (has_hardware_) GTEST_SKIP() << "the model is not in use";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto multiply = [](int byte, uint8_t value) {
    std::array<uint8_t, 64> sizes = {1};
    for (int i = 0; i < 3; ++i) sizes[16 + 2 * i] = 64, sizes[48 + i] = 16;
    sizes[byte] = value;
    asm volatile("ldtilecfg %0; tdpbssd %%tmm2, %%tmm1, %%tmm0; tilerelease" : : "m"(sizes));
  };
  multiply(0, 1);
  EXPECT_DEATH(multiply(0, 0), "not configured");
  EXPECT_DEATH(multiply(48, 17), "too large");
  EXPECT_DEATH(multiply(50, 15), "do not fit");
  EXPECT_DEATH(multiply(63, 1), "reserved");
}

}  // namespace
}  // namespace kiln::amx_test

#endif
