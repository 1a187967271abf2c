#include "passes/pipeline.h"

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kiln/builder.h"
#include "kiln/computation.h"
#include "kiln/module.h"
#include "passes/passes.h"

namespace kiln {
namespace {

using testing::ElementsAre;

// Says that it changed the module the first `times` times that it runs.
Pass Changes(const std::string& name, int times) {
  return {name, "", [times](HloModule&, const PassOptions&) mutable { return times-- > 0; }};
}

std::vector<std::string> Trace(const Pipeline& pipeline) {
  HloModule module("unused");
  std::vector<std::string> trace;
  auto record = [&](std::string_view name, bool changed) {
    trace.push_back(std::string(name) + (changed ? "!" : ""));
  };
  EXPECT_TRUE(PassRunner{.after_pass = record}.Run(pipeline, module).ok());
  return trace;
}

TEST(Pipeline, RepeatsUntilEveryPassIsQuiet) {
  EXPECT_THAT(Trace({UntilStable({Changes("a", 2), Changes("b", 0)}), Changes("c", 1)}),
              ElementsAre("a!", "b", "a!", "b", "a", "c!"));
}

TEST(Pipeline, StopsRepeatingAPassThatNeverSettles) {
  EXPECT_LT(Trace({UntilStable({Changes("restless", 1000)})}).size(), 100);
}

TEST(Pipeline, EndsAtAnError) {
  HloModule module("unused");
  int calls = 0;
  const Pass fails = {"fails", "", [&](HloModule&, const PassOptions&) {
                        ++calls;
                        return absl::CancelledError();
                      }};
  EXPECT_EQ(PassRunner().Run({fails, fails}, module), absl::CancelledError());
  EXPECT_EQ(calls, 1);
}

TEST(InlineCalls, KeepsADoublingCallTreeSmall) {
  HloModule module("doubling");
  HloComputation* callee = nullptr;
  for (int level = 0; level < 40; ++level) {
    Builder b(module, "level");
    Op x = b.Parameter(Shape(ElementType::kF32, {}));
    callee = *b.Build(callee ? b.Call({b.Call({x}, callee)}, callee) : b.Multiply(x, x));
  }
  module.set_entry(callee);
  ASSERT_TRUE(InlineCalls(module, {}).ok());
  EXPECT_TRUE(Verify(module).ok());
  int64_t size = 0;
  for (const HloComputation* computation : Computations(module))
    size += computation->instruction_count();
  EXPECT_LT(size, 50'000);
}

class LargeWeights : public testing::Test {
 protected:
  LargeWeights() {
    Literal values(Shape(ElementType::kF32, {300, 200}));
    values.SetDouble(1, 7);
    weights_ = b_.Constant(values);
    transposed_ = b_.Transpose(weights_, {1, 0});
  }

  Op FirstResultAfterFolding(const Ops& results) {
    module_.set_entry(*b_.Build(b_.Tuple(results)));
    EXPECT_TRUE(FoldConstants(module_, {}).ok());
    return module_.entry()->root()->operand(0);
  }

  HloModule module_{"weights"};
  Builder b_{module_, "main"};
  Op weights_, transposed_;
};

TEST_F(LargeWeights, FoldIfTheOriginalGoes) {
  Op result = FirstResultAfterFolding({b_.Multiply(transposed_, b_.Full(transposed_->shape(), 2))});
  ASSERT_TRUE(result->is(Opcode::kConstant));
  EXPECT_EQ(result->attrs<ConstantAttrs>().literal.GetDouble(300), 14);
  EXPECT_EQ(module_.entry()->instruction_count(), 2);
}

TEST_F(LargeWeights, DoNotFoldIntoAWiderType) {
  EXPECT_TRUE(
      FirstResultAfterFolding({b_.Convert(transposed_, ElementType::kF64)})->is(Opcode::kConvert));
}

TEST_F(LargeWeights, DoNotFoldIntoASecondCopy) {
  EXPECT_EQ(FirstResultAfterFolding({transposed_, weights_}), transposed_);
}

}  // namespace
}  // namespace kiln
