#include <filesystem>
#include <fstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kiln/backend.h"
#include "kiln/runner.h"
#include "service/cache.h"
#include "service/option_table.h"

namespace kiln {
namespace {

class Cache : public testing::Test {
 protected:
  Cache() {
    std::filesystem::remove_all(folder_);
    std::filesystem::create_directories(folder_);
    options_.cache = folder_ + "/cache";
    options_.progress = [this](std::string_view) { compiled_ = true; };
    options_.note = [this](std::string_view text) { notes_.emplace_back(text); };
  }
  ~Cache() override { std::filesystem::remove_all(folder_); }

  bool Hits(const CompileOptions& options) {
    bool hit = false;
    const auto compile = [](const CompileOptions&, const Keep& keep) {
      if (keep) keep({"product"});
      return absl::OkStatus();
    };
    const auto restore = [&](const Parts& parts) {
      hit = parts == Parts{"product"};
      return absl::OkStatus();
    };
    EXPECT_EQ(ThroughCache("test", {{"", module_.get()}}, options, compile, restore),
              absl::OkStatus());
    return hit;
  }

  const std::string folder_ = testing::TempDir() + "kiln_cache_" + std::to_string(getpid());
  const std::unique_ptr<HloModule> module_ = ParseModule(R"(HloModule m ENTRY e {
    x = f32[2,3] parameter(0)
    w = f32[3,2] constant({{1, 2}, {3, 4}, {5, 6}})
    d = f32[2,2] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}, metadata={op_name="layer"}
    ROOT s = f32[2,2] cholesky(d)
  })")
                                                 .value();
  CompileOptions options_;
  bool compiled_ = false;
  StringList notes_;
};

TEST_F(Cache, EveryOptionButTheNeutralOnesIsInTheKey) {
  ASSERT_FALSE(Hits(options_));
  ASSERT_TRUE(Hits(options_));
  ForEachOption([&]<typename T>(const Option& option, T CompileOptions::* member) {
    if constexpr (kHasFlag<T>) {
      if (option.kind == OptionKind::kNeutral) return;
      SCOPED_TRACE(option.field);
      const std::string field = option.field, file = folder_ + "/input";
      std::ofstream(file) << "first";
      CompileOptions other = options_;
      if constexpr (std::is_same_v<T, std::string>) {
        other.*member = field == "name" || field == "cpu" ? "generic"
                        : field == "target"               ? "aarch64-linux-gnu"
                                                          : file;
      } else if constexpr (std::is_same_v<T, StringMap>) {
        other.*member = {{"a", "b"}};
      } else if constexpr (std::is_same_v<T, StringList>) {
        other.*member = {file};
      } else {
        other.*member = 1;
      }
      EXPECT_FALSE(Hits(other));
      EXPECT_EQ(Hits(other), !option.rules_out_cache());
      std::ofstream(file) << "other";
      EXPECT_EQ(Hits(other),
                option.kind == OptionKind::kSetting || option.kind == OptionKind::kOutput);
    }
  });
}

TEST_F(Cache, ANoteNamesWhatCannotBeCached) {
  CompileOptions hooked = options_, with_pass = options_;
  hooked.mlir_hook = [](mlir::Operation*) { return absl::OkStatus(); };
  with_pass.passes.emplace_back();
  for (const CompileOptions& options : {hooked, hooked, with_pass}) EXPECT_FALSE(Hits(options));
  EXPECT_THAT(notes_, testing::ElementsAre(testing::HasSubstr("not cached: the option mlir_hook"),
                                           notes_[0], testing::HasSubstr("the option passes")));
}

TEST_F(Cache, RestoresAnExecutableWithItsStepsAndWeights) {
  const auto first = Executable::Compile(*module_, options_).value();
  ASSERT_TRUE(std::exchange(compiled_, false));
  const auto second = Executable::Compile(*module_, options_).value();
  EXPECT_FALSE(compiled_);
  std::filesystem::remove_all(options_.cache);

  const float values[] = {1, 1, 1, 0, 1, 9};
  Literal x = Literal::CopyOf({ElementType::kF32, {2, 3}}, values), y(module_->result_shape());
  EXPECT_TRUE(first->Run({x}).value() == second->Run({x}).value());
  EXPECT_GT(first->weights_bytes(), 0);
  EXPECT_EQ(first->weights_bytes(), second->weights_bytes());
  const auto steps_of = [&](Executable& executable) {
    std::vector<std::tuple<std::string, std::string, std::string, int64_t, double, double>> steps;
    void *argument = x.mutable_bytes().data(), *result = y.mutable_bytes().data();
    const auto listen = [&](const Executable::Step& s, int64_t, int64_t) {
      steps.emplace_back(s.name, s.shape, s.source, s.tasks, s.flops, s.bytes);
    };
    EXPECT_EQ(executable.Profile({&argument, 1}, {&result, 1}, listen), absl::OkStatus());
    return steps;
  };
  EXPECT_FALSE(steps_of(*first).empty());
  EXPECT_EQ(steps_of(*first), steps_of(*second));
}

TEST_F(Cache, RestoresWhatRunBackendMade) {
  const std::string first = Backend::Cpu().RunBackend({{"", module_.get()}}, options_).value();
  ASSERT_TRUE(std::exchange(compiled_, false));
  EXPECT_TRUE(Backend::Cpu().RunBackend({{"", module_.get()}}, options_).value() == first);
  EXPECT_FALSE(compiled_);
}

}  // namespace
}  // namespace kiln
