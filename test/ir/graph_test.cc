#include <gmock/gmock.h>

#include <string>

#include "ir/limits.h"
#include "kiln/builder.h"
#include "kiln/module.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Graph : public testing::Test {
 protected:
  HloComputation& Finish(Op root) {
    module_.set_entry(builder_.Build(root).value());
    return *module_.entry();
  }
  std::string Error() const { return std::string(Verify(module_).message()); }
  Op Negate(Op x) { return builder_.Elementwise("negate", {x}); }

  const Shape vector_{ElementType::kF32, {4}};
  HloModule module_{"module"};
  Builder builder_{module_, "main"};
  Op x_ = builder_.Parameter(vector_, "x");
};

TEST_F(Graph, BuilderInfersShapes) {
  Op matrix = builder_.Broadcast(x_, {3, 4}, {1});
  Op product = builder_.Dot(matrix, x_, {{1}, {0}}, ElementType::kF64);
  Op bytes = builder_.BitcastConvert(product, ElementType::kU8);
  Op sum = builder_.Reduce({matrix}, {builder_.Full(Shape(ElementType::kF32, {}), 0)}, {0},
                           MakeCombiner(module_, Opcode::kAdd, ElementType::kF32));
  Finish(builder_.Tuple({bytes, sum, builder_.TopK(matrix, 2)}));
  EXPECT_EQ(module_.result_shape().ToString(), "(u8[3,8], f32[4], (f32[3,2], s32[3,2]))");
  EXPECT_EQ(Error(), "");
}

TEST_F(Graph, BuilderKeepsTheFirstError) {
  Op bad = builder_.Reshape(x_, {5});
  EXPECT_EQ(bad, nullptr);
  Op later = builder_.Dot(builder_.Convert(bad, ElementType::kS8), x_, {}, ElementType::kS32);
  EXPECT_EQ(builder_.Build(later).status().message(),
            "building main: reshape: f32[4] and f32[5] differ in their number of elements");
}

TEST_F(Graph, BuilderRefusesOpsOfOtherComputations) {
  Builder other(module_, "other");
  EXPECT_EQ(other.Add(x_, x_), nullptr);
}

TEST_F(Graph, ReplacingUsesSparesTheReplacement) {
  Op sum = builder_.Add(x_, x_), negated = Negate(x_);
  HloComputation& main = Finish(sum);
  x_->ReplaceAllUsesWith(negated);
  EXPECT_THAT(sum->operands(), ElementsAre(negated, negated));
  EXPECT_THAT(x_->Users(), ElementsAre(negated));
  EXPECT_THAT(main.PostOrder(), ElementsAre(x_, negated, sum));
}

TEST_F(Graph, SideEffectsKeepCallsAlive) {
  Builder callee(module_, "callee");
  Op call = builder_.Call(
      {}, *callee.Build(callee.Make(Opcode::kRngGetAndUpdateState, Ops{}, RngStateAttrs{1})));
  Negate(Negate(x_));
  HloComputation& main = Finish(x_);
  EXPECT_TRUE(main.RemoveDeadInstructions());
  EXPECT_THAT(main.PostOrder(), ElementsAre(x_, call));
}

TEST_F(Graph, ALongChainIsClonedWithItsSchedule) {
  Op last = x_;
  for (int i = 0; i < 100'000; ++i) last = Negate(last);
  HloComputation& main = Finish(last);
  main.set_schedule(main.PostOrder());
  const std::unique_ptr<HloModule> clone = module_.Clone();
  EXPECT_EQ(Verify(*clone), absl::OkStatus());
  EXPECT_EQ(clone->entry()->schedule().size(), 100'001);
}

TEST_F(Graph, VerifierFindsCycles) {
  Op first = Negate(x_), second = Negate(first);
  Finish(second);
  first->SetOperand(0, second);
  EXPECT_THAT(Error(), HasSubstr("part of a cycle"));
}

TEST_F(Graph, VerifierFindsRecursion) {
  HloComputation& main = Finish(x_);
  builder_.Call({x_}, &main);
  EXPECT_THAT(Error(), HasSubstr("cycle of calls"));
}

TEST_F(Graph, VerifierChecksParameterNumbers) {
  HloComputation& main = Finish(x_);
  main.Add(Opcode::kParameter, vector_, {}, IndexAttrs{0});
  EXPECT_EQ(Error(), "%x in main: parameter number 0 is used twice");
  main.Add(Opcode::kParameter, vector_, {}, IndexAttrs{2});
  EXPECT_EQ(Error(), "computation main: parameter 1 is missing");
}

TEST_F(Graph, VerifierChecksSchedules) {
  Op negated = Negate(x_);
  HloComputation& main = Finish(negated);
  main.set_schedule({negated, x_});
  EXPECT_THAT(Error(), HasSubstr("runs %negate before %x"));
  main.set_schedule({x_, x_});
  EXPECT_THAT(Error(), HasSubstr("runs %x twice"));
  main.set_schedule({x_});
  EXPECT_THAT(Error(), HasSubstr("1 entries for 2 instructions"));
}

TEST_F(Graph, VerifierChecksAliases) {
  Finish(
      builder_.Tuple({builder_.Convert(x_, ElementType::kS32), builder_.Concatenate({x_, x_}, 0)}));
  auto error_of = [&](const InputOutputAliasConfig& config) {
    module_.alias_config() = config;
    return Error();
  };
  EXPECT_EQ(error_of({{{{0}, 0, {}}}}), "");
  EXPECT_THAT(error_of({{{{1}, 0, {}}}}), HasSubstr("f32[8], differs in size"));
  EXPECT_THAT(error_of({{{{2}, 0, {}}}}), HasSubstr("no element at index {2}"));
  EXPECT_THAT(error_of({{{{}, 0, {}}}}), HasSubstr("not an array"));
  EXPECT_THAT(error_of({{{{0}, 1, {}}}}), HasSubstr("no parameter 1"));
  EXPECT_THAT(error_of({{{{0}, 0, {}}}, {{0, {}}}}), HasSubstr("aliased or donated twice"));
}

TEST_F(Graph, CallsNestUpToTheLimit) {
  HloComputation* callee = &Finish(x_);
  for (int depth = 1; depth <= kMaxCallDepth + 1; ++depth) {
    ASSERT_TRUE(depth <= kMaxCallDepth || Error().empty());
    Builder caller(module_, "caller");
    callee = *caller.Build(caller.Call({caller.Parameter(vector_)}, callee));
    module_.set_entry(callee);
  }
  EXPECT_THAT(Error(), HasSubstr("calls nest deeper"));
}

TEST_F(Graph, TuplesCannotNestWithoutEnd) {
  for (Op tuple = x_; tuple != nullptr;) tuple = builder_.Tuple({tuple});
  EXPECT_THAT(std::string(builder_.status().message()), HasSubstr("tuples nest deeper"));
}

TEST_F(Graph, TuplesCannotDoubleWithoutEnd) {
  for (Op tuple = x_; tuple != nullptr;) tuple = builder_.Tuple({tuple, tuple});
  EXPECT_THAT(std::string(builder_.status().message()), HasSubstr("more than the limit"));
}

}  // namespace
}  // namespace kiln
