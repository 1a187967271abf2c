#include "kiln/backend.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kiln/runner.h"

namespace kiln {
namespace {

constexpr char kNegate[] = "HloModule n ENTRY e { x = s32[5] parameter(0) ROOT y = negate(x) }";
constexpr char kSquare[] =
    "HloModule s ENTRY e { x = s32[5] parameter(0) ROOT y = multiply(x, x) }";

Literal Five(int32_t value) {
  const std::vector<int32_t> values(5, value);
  return Literal::CopyOf(Shape(ElementType::kS32, {5}), values.data());
}

class EachBackend : public testing::TestWithParam<const Backend*> {};

TEST_P(EachBackend, BuildsExecutablesFromAGroupOfProtos) {
  const auto proto = [](const char* text) {
    return SerializeModule(*ParseModule(text).value()).value();
  };
  const auto executables = GetParam()->BuildExecutables({proto(kNegate), proto(kSquare)});
  ASSERT_TRUE(executables.ok()) << executables.status();
  EXPECT_TRUE(executables->at(0)->Run({Five(3)}).value()[0] == Five(-3));
  EXPECT_TRUE(executables->at(1)->Run({Five(3)}).value()[0] == Five(9));
}

TEST_P(EachBackend, LoadsSeveralStoredArtifactsAtOnce) {
  std::vector<Executables> loaded;
  for (const char* text : {kNegate, kSquare}) {
    const auto module = ParseModule(text).value();
    ASSERT_TRUE(GetParam()->RunHloPasses(*module, {}).ok());
    const std::string artifact = GetParam()->RunBackend({{"", module.get()}}, {}).value();
    EXPECT_FALSE(GetParam()->Load(artifact.substr(0, artifact.size() / 3), {}).ok());
    loaded.push_back(GetParam()->Load(artifact, {}).value());
  }
  EXPECT_TRUE(loaded[0][0]->Run({Five(4)}).value()[0] == Five(-4));
  EXPECT_TRUE(loaded[1][0]->Run({Five(4)}).value()[0] == Five(16));
}

INSTANTIATE_TEST_SUITE_P(Backends, EachBackend,
                         testing::Values(&Backend::Cpu(), &Backend::Interpreter()));

TEST(Runner, ComparesCompiledCodeWithTheInterpreter) {
  EXPECT_EQ(RunAndCompare(*ParseModule(kSquare).value()), absl::OkStatus());
  EXPECT_FALSE(CompareResults({Five(1)}, {Five(2)}).ok());
}

TEST(Runner, ASnapshotKeepsTuples) {
  const auto module =
      ParseModule("HloModule t ENTRY e { ROOT x = (s32[5], (s32[5])) parameter(0) }").value();
  const std::vector<Literal> arrays = {Five(1), Five(2)};
  const std::string snapshot = SerializeSnapshot(*module, {arrays, arrays}).value();
  const RecordedRun run = ParseSnapshot(snapshot, *ParseModule(snapshot).value()).value().value();
  EXPECT_TRUE(run.arguments == arrays && run.results == arrays);
}

TEST(Aliases, MustAliasFailsBeforeAnythingIsWritten) {
  const auto module = ParseModule(kNegate).value();
  module->alias_config().aliases.push_back({.must_alias = true});
  const auto executable = Executable::Compile(*module).value();
  Literal x = Five(2), y = Five(7);
  void *argument = x.mutable_bytes().data(), *elsewhere = y.mutable_bytes().data();
  EXPECT_THAT(executable->RunOnBuffers({&argument, 1}, {&elsewhere, 1}).ToString(),
              testing::HasSubstr("must be at the address of argument 0"));
  EXPECT_TRUE(x == Five(2) && y == Five(7));
  EXPECT_EQ(executable->RunOnBuffers({&argument, 1}, {&argument, 1}), absl::OkStatus());
  EXPECT_TRUE(x == Five(-2));
}

TEST(Aliases, AResultThatMustAliasKeepsItsOwnShape) {
  const auto module = ParseModule(R"(HloModule m, input_output_alias={ {}: (0, {}, must-alias) }
    ENTRY e { x = s32[5] parameter(0)  ROOT y = f32[5,1] reshape(f32[5] convert(x)) })")
                          .value();
  for (const auto& executable : {Executable::Compile(*module), Executable::Interpret(*module)}) {
    const Literal result = executable.value()->Run({Five(3)}).value()[0];
    EXPECT_EQ(result.shape(), Shape(ElementType::kF32, {5, 1}));
    EXPECT_EQ(result.GetDouble(4), 3);
  }
}

TEST(Aliases, ADonorBecomesAnAlias) {
  const auto module = ParseModule(kSquare).value();
  module->alias_config().donors.push_back({});
  const auto executable = Executable::Compile(*module).value();
  EXPECT_EQ(executable->signature().results[0].alias, 0);
  EXPECT_FALSE(executable->signature().results[0].must_alias);
}

TEST(Aliases, AnImpossibleOneIsRefusedWithItsReason) {
  const auto module =
      ParseModule("HloModule c ENTRY e { x = s32[5] parameter(0) ROOT y = s8[5] convert(x) }");
  EXPECT_THAT(AddAlias(**module, 0, 0).ToString(), testing::HasSubstr("s8[5]"));
}

}  // namespace
}  // namespace kiln
