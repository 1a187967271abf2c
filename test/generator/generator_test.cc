#include "generator/generator.h"

#include <gtest/gtest.h>

#include <set>

#include "generator/differential.h"
#include "kiln/computation.h"

namespace kiln::generator {
namespace {

constexpr int kSeeds = 200;

std::set<Opcode> OpcodesIn(const Program& program) {
  std::set<Opcode> opcodes;
  for (const HloComputation* computation : Computations(*program.module)) {
    for (const HloInstruction* op : computation->PostOrder()) opcodes.insert(op->opcode());
  }
  return opcodes;
}

TEST(Generator, CompiledProgramsAgreeWithTheInterpreter) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    EXPECT_EQ(CheckCompiled(Generate(seed)), absl::OkStatus())
        << "see kiln-differential --count=1 --seed=" << seed;
  }
}

TEST(Generator, ProgramsFullOfAliasesAgreeWithTheInterpreter) {
  for (int seed = 0; seed < kSeeds / 2; ++seed) {
    EXPECT_EQ(CheckCompiled(Generate(seed, /*aliasing=*/true)), absl::OkStatus())
        << "see kiln-differential --aliasing --count=1 --seed=" << seed;
  }
}

TEST(Generator, ASeedAlwaysGivesTheSameProgram) {
  const Program first = Generate(7), second = Generate(7);
  EXPECT_EQ(PrintModule(*first.module), PrintModule(*second.module));
  EXPECT_TRUE(first.arguments == second.arguments);
}

TEST(Generator, ReachesEveryFamilyOfOps) {
  using enum Opcode;
  std::set<Opcode> seen;
  for (int seed = 0; seed < kSeeds; ++seed) seen.merge(OpcodesIn(Generate(seed)));
  for (Opcode opcode : {kBitcastConvert,
                        kConcatenate,
                        kConditional,
                        kConvolution,
                        kDot,
                        kDynamicSlice,
                        kDynamicUpdateSlice,
                        kExp,
                        kFft,
                        kGather,
                        kIota,
                        kPad,
                        kReduce,
                        kReduceWindow,
                        kReverse,
                        kScatter,
                        kSort,
                        kTopK,
                        kTranspose,
                        kWhile}) {
    EXPECT_TRUE(seen.contains(opcode)) << Name(opcode);
  }
}

TEST(Generator, ShrinksToTheOpThatFails) {
  const auto has_dot = [](const Program& program) {
    for (const HloInstruction* op : program.module->entry()->PostOrder()) {
      if (op->is(Opcode::kDot) && program.tolerances.contains(op->name())) return true;
    }
    return false;
  };
  int seed = 0;
  while (!has_dot(Generate(seed))) ++seed;
  EXPECT_EQ(OpcodesIn(Shrink(Generate(seed), has_dot)),
            (std::set{Opcode::kParameter, Opcode::kDot, Opcode::kTuple}));
}

}  // namespace
}  // namespace kiln::generator
