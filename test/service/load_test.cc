#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "kiln/compiler.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// The parameter says whether the weights are external.
class Load : public testing::TestWithParam<bool> {
 protected:
  Load() { fs::create_directories(folder_); }
  ~Load() override { fs::remove_all(folder_); }

  // Writes NAME.so and NAME.w, by renaming. The model gives {factor, 7} for {1, 1}.
  void Compile(const std::string& name, int factor) const {
    const auto module =
        ParseModule("HloModule m ENTRY e { x = s32[2] parameter(0) w = s32[2] constant({" +
                    std::to_string(factor) + ", 7}) ROOT y = multiply(x, w) }");
    CompileOptions options;
    if (GetParam()) options.external_weights = folder_ / (name + ".w");
    ASSERT_TRUE(CompileToSharedLibrary(*module.value(), folder_ / (name + ".so"), options).ok());
  }

  std::unique_ptr<Executable> Open() const {
    return Executable::Load(folder_ / "a.so", {.external_weights = folder_ / "a.w"}).value();
  }

  static int Factor(Executable& model) {
    const int32_t ones[] = {1, 1};
    const Literal x = Literal::CopyOf(Shape(ElementType::kS32, {2}), ones);
    return model.Run({x}).value()[0].data<int32_t>()[0];
  }

  const fs::path folder_ = testing::TempDir() + "kiln_load_" + std::to_string(getpid());
};

TEST_P(Load, OutlivesWritesIntoItsFiles) {
  Compile("a", 2);
  Compile("b", 3);
  const auto old = Open();
  for (const char* name : {"a.so", "a.w"}) std::ofstream(folder_ / name).close();
  EXPECT_EQ(Factor(*old), 2);

  std::ofstream(folder_ / "a.so") << std::ifstream(folder_ / "b.so").rdbuf();
  std::ofstream(folder_ / "a.w") << std::ifstream(folder_ / "b.w").rdbuf();
  EXPECT_EQ(Factor(*Open()), 3);
  EXPECT_EQ(Factor(*old), 2);
}

TEST_P(Load, GivesTheFileThatWasRenamedToALoadedPath) {
  std::vector<std::unique_ptr<Executable>> models;
  for (int i = 0; i < 3; ++i) {
    Compile("a", i);
    models.push_back(Open());
  }
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Factor(*models[i]), i);
}

TEST_P(Load, SharesEqualCopiesAndFreesThem) {
  const auto open_files = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  Compile("a", 2);
  const auto before = open_files();
  auto first = Open(), second = Open();
  EXPECT_EQ(open_files() - before, GetParam() ? 2 : 1);
  first.reset();
  EXPECT_EQ(Factor(*second), 2);
  second.reset();
  EXPECT_EQ(open_files(), before);
}

INSTANTIATE_TEST_SUITE_P(Weights, Load, testing::Bool());

}  // namespace
}  // namespace kiln
