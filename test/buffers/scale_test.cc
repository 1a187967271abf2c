// Modules so large that a quadratic step or a deep recursion would not get through them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "buffers/planner.h"
#include "kiln/builder.h"

namespace kiln {
namespace {

class ScaleTest : public testing::Test {
 protected:
  ScaleTest() {
    Builder b(module_, "add");
    const Op x = b.Parameter(shape_), y = b.Parameter(shape_);
    add_ = b.Build(b.Add(x, y)).value();
  }

  Op Kernel(Builder& b, Op x, Op y, const FusionAttrs& attrs) {
    return b.Make(Opcode::kFusion, {x, y}, attrs, {add_});
  }
  absl::StatusOr<MemoryPlan> Plan(Builder& b, Op root) {
    module_.set_entry(b.Build(root).value());
    return PlanMemory(module_);
  }

  const Shape shape_ = Shape(ElementType::kF32, {16});
  HloModule module_{"large"};
  HloComputation* add_;
};

TEST_F(ScaleTest, ALongChainReusesItsBuffers) {
  Builder b(module_, "main");
  const Op x = b.Parameter(shape_);
  Op y = x;
  for (int i = 0; i < 100'000; ++i) {
    y = Kernel(b, y, x, i % 3 == 1 ? FusionAttrs{.in_place = {{0, 0}}} : FusionAttrs{});
  }
  const MemoryPlan plan = Plan(b, y).value();
  EXPECT_EQ(plan.copy_reasons.size(), 0);
  EXPECT_LE(plan.arena_bytes, 4 * 64);
}

TEST_F(ScaleTest, ARotationOfManyLeavesTakesOneSpareBuffer) {
  constexpr int kLeaves = 5000;
  const Shape state = Shape::Tuple(std::vector<Shape>(kLeaves, shape_));
  Builder condition(module_, "condition"), body(module_, "body"), b(module_, "main");
  condition.Parameter(state);
  const Op before = body.Parameter(state);
  Ops after;
  for (int i = 0; i < kLeaves; ++i) {
    after.push_back(body.GetTupleElement(before, (i + 1) % kLeaves));
    module_.alias_config().donors.push_back({0, {i}});
  }
  const Op never = condition.Constant(Literal::Scalar(ElementType::kPred, 0));
  const Op loop = b.While(b.Parameter(state), condition.Build(never).value(),
                          body.Build(body.Tuple(after)).value());
  const MemoryPlan plan = Plan(b, loop).value();
  EXPECT_EQ(plan.copy_reasons.size(), kLeaves + 1);
  EXPECT_EQ(plan.arena_bytes, 64);
}

TEST_F(ScaleTest, RefusesACallTreeThatWouldExplode) {
  HloComputation* callee = nullptr;
  for (int depth = 0; depth < 40; ++depth) {
    Builder b(module_, "twice");
    const Op x = b.Parameter(shape_);
    callee =
        b.Build(depth == 0 ? Kernel(b, x, x, {}) : b.Call({b.Call({x}, callee)}, callee)).value();
  }
  module_.set_entry(callee);
  EXPECT_THAT(PlanMemory(module_).status().ToString(), testing::HasSubstr("over 1000000 instr"));
}

}  // namespace
}  // namespace kiln
