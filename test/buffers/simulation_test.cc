// Runs plans on real bytes, with the interpreter for kernels.
#include <gtest/gtest.h>

#include <cstring>

#include "buffers/checker.h"
#include "buffers/planner.h"
#include "buffers/random_module.h"
#include "formats/hlo_text.h"
#include "interpreter/interpreter.h"
#include "kiln/module.h"

namespace kiln {
namespace {

class Simulation {
 public:
  Simulation(const HloModule& module, const MemoryPlan& plan, Leaves arguments)
      : plan_(plan),
        arguments_(std::move(arguments)),
        constants_(plan.constants),
        arena_(Shape(ElementType::kU8, {plan.arena_bytes})) {
    for (const Shape& shape : module.result_shape().Leaves()) results_.emplace_back(shape);
    for (const MemoryPlan::Alias& alias : plan.aliases) {
      results_[alias.result] = arguments_[alias.argument];
    }
    Run(*module.entry());
  }

  const Leaves& arguments() const { return arguments_; }
  const Leaves& results() const { return results_; }

 private:
  std::byte* Bytes(const BufferSlice& slice) {
    Literal* const spaces[] = {arguments_.data(), results_.data(), &arena_, constants_.data()};
    return spaces[static_cast<int>(slice.space)][slice.index].mutable_bytes().data() + slice.offset;
  }
  Literal Load(const HloInstruction& op) {
    return Literal::CopyOf(op.shape(), Bytes(plan_.slices.at(&op)[0]));
  }

  void Run(const HloComputation& computation) {
    for (const HloInstruction* op : computation.schedule()) {
      if (op->is(Opcode::kFusion) || op->is(Opcode::kCopy)) RunKernel(*op);
      if (op->is(Opcode::kCall)) Run(*op->callee());
      if (op->is(Opcode::kConditional)) {
        Run(*op->callee(std::min<int64_t>(Load(*op->operand(0)).GetInteger(0), 2)));
      }
      while (op->is(Opcode::kWhile) && Holds(*op->callee(1))) Run(*op->callee(0));
    }
  }

  bool Holds(const HloComputation& condition) {
    Run(condition);
    return Load(*condition.root()).GetInteger(0) != 0;
  }

  // Spoils the results before it reads any operand that they must not overlap.
  void RunKernel(const HloInstruction& op) {
    const std::vector<BufferSlice>& slices = plan_.slices.at(&op);
    std::vector<Leaves> operands(op.operand_count());
    if (const auto* fusion = op.attrs_if<FusionAttrs>()) {
      for (const auto& [result, operand] : fusion->may_overwrite) {
        operands[operand] = {Load(*op.operand(operand))};
      }
      for (const auto& [result, operand] : fusion->in_place) {
        operands[operand] = {Literal::CopyOf(op.operand(operand)->shape(), Bytes(slices[result]))};
      }
    }
    for (const BufferSlice& slice : slices) std::memset(Bytes(slice), 0x55, slice.size);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].empty()) operands[i] = {Load(*op.operand(i))};
    }
    const Leaves results = InterpretInstruction(op, operands).value();
    for (size_t i = 0; i < slices.size(); ++i) {
      std::memcpy(Bytes(slices[i]), results[i].bytes().data(), slices[i].size);
    }
  }

  const MemoryPlan& plan_;
  Leaves arguments_, results_, constants_;
  Literal arena_;
};

Leaves RandomArguments(const HloModule& module, std::mt19937& random) {
  Leaves arguments;
  for (const Shape& shape : Shape::Tuple(module.parameter_shapes()).Leaves()) {
    for (int32_t& x : arguments.emplace_back(shape).mutable_data<int32_t>()) x = random() % 1000;
  }
  return arguments;
}

// Each --gtest_repeat with --gtest_shuffle brings new seeds.
uint32_t FirstSeed() {
  return GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() * 1000 : 0;
}

TEST(SimulationTest, PlansOfRandomModulesComputeWhatTheInterpreterDoes) {
  for (uint32_t seed = FirstSeed(); seed < FirstSeed() + 500; ++seed) {
    SCOPED_TRACE(seed);
    const std::unique_ptr<HloModule> original = RandomModule(seed).Build();
    const std::unique_ptr<HloModule> module = original->Clone();
    const absl::StatusOr<MemoryPlan> plan = PlanMemory(*module);
    ASSERT_TRUE(plan.ok()) << plan.status() << "\n" << ToHloText(*module);
    ASSERT_EQ(Verify(*module), absl::OkStatus());

    std::mt19937 random(seed);
    for (int run = 0; run < 2; ++run) {
      const Leaves arguments = RandomArguments(*module, random);
      const Simulation simulation(*module, *plan, arguments);
      ASSERT_TRUE(simulation.results() == Interpret(*original, arguments).value())
          << ToHloText(*module) << ToString(*module, *plan);
      ASSERT_TRUE(simulation.arguments() == arguments);
    }
  }
}

// Folding the arena in on itself breaks many plans. Those that the checker passes must still work.
TEST(SimulationTest, TheCheckerPassesOnlyPlansThatWork) {
  int passed = 0, rejected = 0;
  for (uint32_t seed = FirstSeed(); seed < FirstSeed() + 300; ++seed) {
    SCOPED_TRACE(seed);
    const std::unique_ptr<HloModule> module = RandomModule(seed).Build();
    MemoryPlan plan = PlanMemory(*module).value();
    if (plan.arena_bytes < 512) continue;
    std::mt19937 random(seed);
    const int64_t fold = plan.arena_bytes - 128, shift = 64 * (1 + random() % (fold / 64));
    for (auto& [op, slices] : plan.slices) {
      for (BufferSlice& slice : slices) {
        if (slice.space == BufferSlice::Space::kArena && slice.offset >= fold)
          slice.offset -= shift;
      }
    }
    if (!CheckPlan(*module, plan).ok()) {
      ++rejected;
      continue;
    }
    ++passed;
    const Leaves arguments = RandomArguments(*module, random);
    ASSERT_TRUE(Simulation(*module, plan, arguments).results() ==
                Interpret(*module, arguments).value());
  }
  EXPECT_GT(passed, 0);
  EXPECT_GT(rejected, 0);
}

}  // namespace
}  // namespace kiln
