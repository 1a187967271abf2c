#include <filesystem>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kiln/backend.h"
#include "kiln/compiler.h"
#include "kiln/runner.h"

namespace kiln {
namespace {

TEST(EmptyModule, HasNoParametersOrResults) {
  const HloModule module("q");
  EXPECT_TRUE(module.parameter_shapes().empty());
  EXPECT_EQ(module.result_shape(), Shape::Tuple({}));
  EXPECT_EQ(module.Clone()->entry(), nullptr);
  EXPECT_EQ(PrintModule(module), "HloModule q\n");
}

TEST(EmptyModule, IsRefusedByAllThatNeedsAnEntry) {
  HloModule module("q");
  const std::string path = testing::TempDir() + "kiln_empty_module";
  for (const absl::Status& status : {
           PrintAsStableHlo(module).status(),
           SerializeModule(module).status(),
           SerializeSnapshot(module, {}).status(),
           SaveModule(module, path),
           AddAlias(module, 0, 0),
           RunPasses(module, {"default"}),
           DescribeMemoryPlan(module).status(),
           CompileToObject(module, path),
           CompileToSharedLibrary(module, path),
           PrintKernels(module, CodeStage::kMlir).status(),
           Executable::Compile(module).status(),
           Executable::Interpret(module).status(),
           RunAndCompare(module),
           Backend::Cpu().RunHloPasses(module, {}),
           Backend::Cpu().RunBackend({{"", &module}}, {}).status(),
           Backend::Interpreter().RunHloPasses(module, {}),
           Backend::Interpreter().RunBackend({{"", &module}}, {}).status(),
       }) {
    EXPECT_THAT(std::string(status.message()), testing::HasSubstr("no entry computation"));
  }
  EXPECT_FALSE(FreezeParameter(module, 0, Literal(Shape(ElementType::kF32, {}))).ok());
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(EntryPoint, NeedsAModule) {
  const std::vector<EntryPoint> entries = {{"a"}};
  for (const absl::Status& status :
       {CompileToObject(entries, "unwritten.o"), Backend::Cpu().RunBackend(entries, {}).status(),
        Backend::Interpreter().RunBackend(entries, {}).status()}) {
    EXPECT_THAT(std::string(status.message()), testing::HasSubstr("has no module"));
  }
}

}  // namespace
}  // namespace kiln
