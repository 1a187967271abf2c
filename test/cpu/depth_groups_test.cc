// Contractions of bytes and of bf16, in the form for dot-product instructions. The interpreter
// checks that form on any machine; the code for it runs where this CPU has them.
#include <random>
#include <string>

#include "absl/strings/str_replace.h"
#include "cpu/against_interpreter.h"
#include "cpu/passes/pipeline.h"
#include "gmock/gmock.h"
#include "kiln/runner.h"
#include "passes/common.h"

namespace kiln {
namespace {

// Bytes of every value, or small whole numbers, whose sums no order of addition rounds.
Literal Factors(std::mt19937_64& random, const Shape& shape) {
  if (IsInteger(shape.type())) return CornerLiteral(random, shape);
  Literal literal(shape);
  for (int64_t i = 0; i < shape.element_count(); ++i)
    literal.SetDouble(i, static_cast<double>(random() % 15) - 7);
  return literal;
}

// In `body`, LEFT, RIGHT and WIDE are types. Parameter 1 is tried as it is and as a constant.
void ExpectGroupsAgree(const std::string& body, bool only_for_weights) {
  const std::array<const char*, 3> kinds[] = {{"s8", "s8", "s32"},     {"u8", "s8", "s32"},
                                              {"s8", "u8", "s16"},     {"u8", "u8", "u32"},
                                              {"bf16", "bf16", "f32"}, {"bf16", "bf16", "bf16"}};
  std::mt19937_64 random(1);
  for (const auto& [left, right, wide] : kinds) {
    for (const bool freezes : {false, true}) {
      const std::string text =
          absl::StrReplaceAll(body, {{"LEFT", left}, {"RIGHT", right}, {"WIDE", wide}});
      SCOPED_TRACE(text);
      const std::unique_ptr<HloModule> module = ParseModule("HloModule m\n" + text).value();
      std::vector<Literal> arguments;
      for (const Shape& shape : module->parameter_shapes())
        arguments.push_back(Factors(random, shape));
      const auto expected = Executable::Interpret(*module).value()->Run(arguments).value();
      if (freezes) {
        ASSERT_EQ(FreezeParameter(*module, 1, arguments.back()), absl::OkStatus());
        arguments.pop_back();
      }
      const auto compiled = Executable::Compile(*module, {.verify_each_pass = true});
      ASSERT_TRUE(compiled.ok()) << compiled.status();
      EXPECT_EQ((*compiled)->Run(arguments).value(), expected);

      const cpu::Machine machine = {.multiplies_bytes = true, .multiplies_bf16 = true};
      ASSERT_EQ(PassRunner().Run({*WholePipeline(cpu::Passes(machine))}, *module),
                absl::OkStatus());
      EXPECT_EQ(Executable::Interpret(*module).value()->Run(arguments).value(), expected);
      EXPECT_EQ(testing::Value(PrintModule(*module), testing::ContainsRegex(",16,[24]] parameter")),
                freezes || !only_for_weights);
    }
  }
}

TEST(DepthGroups, AProductWithManyRows) {
  ExpectGroupsAgree(R"(ENTRY e { x = LEFT[36,129] parameter(0)  w = RIGHT[17,36] parameter(1)
    ROOT r = WIDE[129,17] dot(x, w), lhs_contracting_dims={0}, rhs_contracting_dims={1} })",
                    false);
}

TEST(DepthGroups, BatchesOfFewRows) {
  ExpectGroupsAgree(R"(ENTRY e { x = LEFT[2,3,5,8] parameter(0)  w = RIGHT[8,35,2,5] parameter(1)
    ROOT r = WIDE[2,3,35] dot(x, w), lhs_batch_dims={0}, rhs_batch_dims={2}, lhs_contracting_dims={2,3}, rhs_contracting_dims={3,0} })",
                    true);
}

TEST(DepthGroups, PaddingOfAConvolutionCountsAsZero) {
  ExpectGroupsAgree(R"(ENTRY e { x = LEFT[1,4,23,12] parameter(0)  w = RIGHT[9,4,3,3] parameter(1)
    ROOT r = WIDE[1,9,12,12] convolution(x, w), window={size=3x3 stride=2x1 pad=1_1x2_0}, dim_labels=bf01_oi01->bf01 })",
                    false);
}

}  // namespace
}  // namespace kiln
