// The modules that lit checks for their form after a pass must also keep their meaning.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "cpu/passes/pipeline.h"
#include "gtest/gtest.h"
#include "interpreter/interpreter.h"
#include "kiln/compiler.h"
#include "kiln/module.h"
#include "passes/common.h"

namespace kiln {
namespace {

std::vector<std::string> ModulePaths() {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(KILN_PASS_TESTS)) {
    if (entry.path().extension() == ".hlo") paths.push_back(entry.path());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

// Small whole numbers, whose sums are exact in any order, and for odd seeds some special values.
Leaves RandomArguments(const HloModule& module, int seed) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kSpecials[] = {-0.0, -0.0, kInfinity, -kInfinity,
                                  std::numeric_limits<double>::quiet_NaN()};
  std::mt19937 random(seed);
  Leaves arguments;
  for (const Shape& shape : Shape::Tuple(module.parameter_shapes()).Leaves()) {
    Literal& argument = arguments.emplace_back(shape);
    for (int64_t i = 0; i < shape.element_count(); ++i) {
      const bool is_special = seed % 2 == 1 && IsFloat(shape.type()) && random() % 4 == 0;
      argument.SetDouble(i,
                         is_special ? kSpecials[random() % 5] : static_cast<int>(random() % 9) - 2);
    }
  }
  return arguments;
}

// Zeros, infinities and NaN must be the same in every mode.
bool Agree(double actual, double expected, double relative_error) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::signbit(actual) != std::signbit(expected)) return false;
  return actual == expected || std::abs(actual / expected - 1) <= relative_error;
}

void ExpectSameResults(const HloModule& changed, const HloModule& original, bool strict) {
  const double relative_error = strict ? 0 : 4 * std::numeric_limits<float>::epsilon();
  for (int seed = 0; seed < 6; ++seed) {
    const Leaves arguments = RandomArguments(original, seed);
    const absl::StatusOr<Leaves> expected = Interpret(original, arguments);
    const absl::StatusOr<Leaves> actual = Interpret(changed, arguments);
    ASSERT_TRUE(expected.ok() && actual.ok()) << expected.status() << actual.status();
    for (size_t leaf = 0; leaf < expected->size(); ++leaf) {
      for (int64_t i = 0; i < (*expected)[leaf].shape().element_count(); ++i) {
        ASSERT_PRED3(Agree, (*actual)[leaf].GetDouble(i), (*expected)[leaf].GetDouble(i),
                     relative_error)
            << "seed " << seed << ", result " << leaf << ", element " << i;
      }
    }
  }
}

class PassesKeepMeaning : public testing::TestWithParam<bool> {};

TEST_P(PassesKeepMeaning, ThroughThePipeline) {
  ASSERT_FALSE(ModulePaths().empty());
  for (const std::string& path : ModulePaths()) {
    const auto original = LoadModule(path);
    ASSERT_TRUE(original.ok()) << original.status();
    // The interpreter has no LAPACK; test/lapack checks those passes against the library.
    if (absl::IsUnimplemented(Interpret(**original, RandomArguments(**original, 0)).status()))
      continue;
    const std::unique_ptr<HloModule> module = (*original)->Clone();
    auto check = [&](std::string_view pass, bool changed) {
      SCOPED_TRACE(path + " after " + std::string(pass));
      if (changed) ExpectSameResults(*module, **original, GetParam());
    };
    const PassRunner runner = {{.strict_numerics = GetParam()}, /*verifies_each=*/true, check};
    EXPECT_EQ(runner.Run({*WholePipeline(cpu::Passes({}))}, *module), absl::OkStatus()) << path;
  }
}

INSTANTIATE_TEST_SUITE_P(StrictOrNot, PassesKeepMeaning, testing::Bool());

}  // namespace
}  // namespace kiln
