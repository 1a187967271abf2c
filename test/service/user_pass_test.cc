// Passes of a user's own, through the public headers alone.
#include <unistd.h>

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kiln/alias_analysis.h"
#include "kiln/backend.h"
#include "kiln/formula.h"
#include "kiln/rewrite.h"
#include "kiln/runner.h"

namespace kiln {
namespace {

using testing::AllOf, testing::ElementsAre, testing::HasSubstr;

constexpr char kLayer[] = R"(HloModule layer ENTRY e {
  history = f32[9,32] parameter(0)  x = f32[8,16] parameter(1)  w = f32[16,32] parameter(2)
  at = s32[] parameter(3)
  product = dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}  y = tanh(product)
  updated = dynamic-update-slice(history, y, at, at)
  replaced = f32[8,32] dynamic-slice(history, at, at), dynamic_slice_sizes={8,32}
  ROOT r = tuple(updated, replaced) })";

std::unique_ptr<HloModule> Layer() { return ParseModule(kLayer).value(); }

Pass Doing(const std::function<void(HloModule&)>& change,
           const std::string& place = "before:default", const std::string& name = "mine") {
  const auto run = [change](HloModule& module, const PassOptions&) {
    change(module);
    return true;
  };
  return {.name = name, .run = run, .place = place};
}

std::vector<std::string> EveryPlace() {
  std::vector<std::string> places;
  for (const PassDescription& pass : ListPasses())
    places.insert(places.end(),
                  {"before:" + std::string(pass.name), "after:" + std::string(pass.name)});
  return places;
}

std::string ErrorOf(const Pass& pass) {
  const absl::Status status = Executable::Compile(*Layer(), {.passes = {pass}}).status();
  EXPECT_FALSE(absl::IsInternal(status)) << status;
  return std::string(status.message());
}

TEST(UserPass, RunsOnceWhereverItIsPlaced) {
  std::map<std::string, int> runs;
  CompileOptions options;
  for (const std::string& place : EveryPlace()) {
    const std::string name = "mine" + std::to_string(options.passes.size());
    options.passes.push_back(Doing([&, place](HloModule&) { ++runs[place]; }, place, name));
  }
  EXPECT_EQ(RunAndCompare(*Layer(), options), absl::OkStatus());
  for (const std::string& place : EveryPlace()) EXPECT_EQ(runs[place], 1) << place;

  runs.clear();
  ASSERT_TRUE(Backend::Cpu().BuildExecutables({kLayer}, options).ok());
  for (const std::string& place : EveryPlace()) EXPECT_EQ(runs[place], 1) << place;
}

TEST(UserPass, KeepsItsPlaceInTheOrder) {
  std::vector<std::string> order;
  CompileOptions options;
  for (const std::string place : {"after:default", "after:default", "after:fuse", "before:fuse",
                                  "after:optimise", "before:default", "before:default"}) {
    const std::string name = std::to_string(options.passes.size());
    const auto record = [&, name](HloModule& module) {
      const bool is_fused = module.entry()->root()->operand(0)->is(Opcode::kFusion);
      order.push_back(name + (is_fused ? " fused" : ""));
    };
    options.passes.push_back(Doing(record, place, name));
  }
  ASSERT_EQ(RunPasses(*Layer(), {"default"}, options), absl::OkStatus());
  EXPECT_THAT(order, ElementsAre("5", "6", "4", "3", "2 fused", "0 fused", "1 fused"));
}

TEST(UserPass, RepeatsWithTheSimplifier) {
  int runs = 0;
  const Pass pass = {.name = "mine",
                     .run = [&](HloModule&, const PassOptions&) { return ++runs < 5; },
                     .place = "with:simplify"};
  ASSERT_EQ(RunPasses(*Layer(), {"optimise"}, {.passes = {pass}}), absl::OkStatus());
  EXPECT_EQ(runs, 6);  // Until it is quiet, and once in the second round of clean-ups.
}

TEST(UserPass, SetsAnAliasThatTheRuntimeHonours) {
  for (const char* place : {"before:default", "after:optimise", "after:default"}) {
    const Pass pass = Doing(
        [](HloModule& module) { module.alias_config().aliases = {{{0}, 0, {}, true}}; }, place);
    const auto executable = Executable::Compile(*Layer(), {.passes = {pass}}).value();
    EXPECT_TRUE(executable->signature().results[0].must_alias);
    const std::vector<Literal> arguments = RandomArguments(executable->signature(), 1);
    EXPECT_EQ(CompareResults(executable->Run(arguments).value(),
                             Executable::Interpret(*Layer()).value()->Run(arguments).value()),
              absl::OkStatus());

    const std::unique_ptr<HloModule> module = Layer();
    const MemoryPlan plan = PlanMemory(*module, {.passes = {pass}}).value();
    EXPECT_EQ(plan.slices.at(module->entry()->parameter(0))[0],
              plan.slices.at(module->entry()->root())[0]);
  }
}

// Replaces `x` by itself, through ops that only the expansions can take.
void AddRareOps(HloModule& module) {
  Op x = module.entry()->parameter(1);
  Builder b(*module.entry());
  const std::vector<HloInstruction::Use> uses = x->uses();
  Op spectrum =
      b.Make(Opcode::kFft, {b.Make(Opcode::kCopy, {x})}, FftAttrs{FftAttrs::Kind::kRfft, {16}});
  Op same = b.Make(Opcode::kFft, {spectrum}, FftAttrs{FftAttrs::Kind::kIrfft, {16}});
  for (const auto& [user, operand] : uses) user->SetOperand(operand, same);
}

TEST(UserPass, MayBuildAnyOpBeforeTheBackend) {
  for (const char* place : {"before:expand", "after:expand", "after:simplify", "after:cse",
                            "after:simplify-tuples", "before:backend"})
    EXPECT_EQ(RunAndCompare(*Layer(), {.passes = {Doing(AddRareOps, place)}}), absl::OkStatus())
        << place;
}

TEST(UserPass, IsNamedIfTheBackendCannotTakeItsWork) {
  for (const char* place :
       {"before:lower-contractions", "before:fuse", "after:fuse", "after:default"})
    EXPECT_THAT(ErrorOf(Doing(AddRareOps, place)), HasSubstr("after the pass mine: %")) << place;
}

TEST(UserPass, IsNamedIfItLeavesABadModule) {
  using Change = std::function<void(HloModule&)>;
  const auto x = [](HloModule& module) { return module.entry()->parameter(1); };
  const std::vector<std::pair<Change, std::string>> faults = {
      {[&](HloModule& m) { x(m)->set_shape(Shape(ElementType::kF32, {8, 3})); }, "sizes differ"},
      {[&](HloModule& m) { m.entry()->Remove(x(m)); }, "an operand is missing"},
      {[&](HloModule& m) { x(m)->ReplaceAllUsesWith(nullptr); }, "an operand is missing"},
      {[&](HloModule& m) { x(m)->ReplaceAllUsesWith(m.entry()->root()); }, "cycle"},
      {[&](HloModule& m) { m.entry()->set_root(nullptr); }, "no root"},
      {[&](HloModule& m) { m.set_entry(nullptr); }, "no entry"},
      {[&](HloModule& m) { m.alias_config().aliases = {{{0}, 1}}; }, "differs in size"},
      {[&](HloModule& m) { x(m)->attrs<DotAttrs>(); }, "it threw"},
      {[&](HloModule&) { throw 3; }, "it threw"}};
  for (const auto& [change, cause] : faults)
    EXPECT_THAT(ErrorOf(Doing(change)), AllOf(HasSubstr("the pass mine: "), HasSubstr(cause)));
}

TEST(UserPass, IsNamedInAListOfPassesToo) {
  const absl::Status status = RunPasses(*Layer(), {"optimise", "mine", "lower-contractions"},
                                        {.passes = {Doing(AddRareOps)}});
  EXPECT_THAT(std::string(status.message()), HasSubstr("after the pass mine: %"));
}

TEST(UserPass, IsNotedOnlyIfItIsReallyLeftOut) {
  std::string notes;
  CompileOptions options = {.passes = {Doing([](HloModule&) {})},
                            .note = [&](std::string_view text) { notes += text; }};
  ASSERT_TRUE(Backend::Cpu().BuildExecutables({kLayer}, options).ok());
  EXPECT_EQ(notes, "");
  options.run_backend_only = true;
  ASSERT_TRUE(Executable::Compile(*Layer(), options).ok());
  EXPECT_THAT(notes, HasSubstr("the pass mine is left out"));
}

TEST(UserPass, NeedsANameAndAPlace) {
  const auto nothing = [](HloModule&) {};
  EXPECT_THAT(ErrorOf(Doing(nothing, "after:fuse", "cse")), HasSubstr("needs a name of its own"));
  EXPECT_THAT(ErrorOf(Doing(nothing, "after:fuse", "../x")), HasSubstr("needs a name of its own"));
  EXPECT_THAT(ErrorOf(Doing(nothing, "fuse")), HasSubstr("cannot run 'fuse'"));
  EXPECT_THAT(ErrorOf({.name = "mine"}), HasSubstr("has nothing to run"));
}

TEST(UserPass, ALibraryThatHasChangedSinceItWasLoadedIsRefused) {
  const std::string path = testing::TempDir() + "kiln_changing_" + std::to_string(getpid()) + ".so";
  const auto error_with = [&](const std::string& name) {
    EXPECT_EQ(CompileToSharedLibrary(*Layer(), path, {.name = name}), absl::OkStatus());
    return std::string(RunPasses(*Layer(), {}, {.pass_plugins = {path}}).message());
  };
  EXPECT_THAT(error_with("first"), HasSubstr("has no passes"));
  EXPECT_THAT(error_with("second"), HasSubstr("has changed since this process loaded it"));
  unlink(path.c_str());
}

Pass Applying(const Rule& rule) {
  return {.name = "mine", .run = [rule](HloModule& module, const PassOptions& options) {
            return ApplyRules({rule}, Computations(module), options);
          }};
}

TEST(UserRule, MayWrapItsInstruction) {
  const auto wrap = [](Rewriter& b, HloInstruction& op) {
    return (formula::Abs({&b, &op}) + 1).op;
  };
  const std::unique_ptr<HloModule> module = Layer();
  ASSERT_EQ(RunPasses(*module, {"mine"}, {.passes = {Applying({Opcode::kTanh, wrap})}}),
            absl::OkStatus());
  Op update = module->entry()->root()->operand(0)->operand(1);
  EXPECT_TRUE(update->is(Opcode::kAdd) && update->operand(0)->operand(0)->is(Opcode::kTanh));
}

TEST(UserRule, LeavesTheSignatureAsItIs) {
  const auto zeros = [](Rewriter& b, HloInstruction& op) { return b.Full(op.shape(), 0); };
  const auto executable =
      Executable::Compile(*Layer(), {.passes = {Applying({Opcode::kParameter, zeros})}});
  EXPECT_EQ(executable.value()->signature().arguments.size(), 4);
}

TEST(UserRule, FailsByName) {
  const auto again = [](Rewriter& b, HloInstruction& op) {
    return b.Make(op.opcode(), op.operands());
  };
  const auto ill_formed = [](Rewriter& b, HloInstruction& op) {
    return b.Reshape(op.operand(0), {7});
  };
  EXPECT_THAT(ErrorOf(Applying({Opcode::kTanh, again})),
              AllOf(HasSubstr("the pass mine: "), HasSubstr("never end")));
  EXPECT_THAT(ErrorOf(Applying({Opcode::kTanh, ill_formed})),
              AllOf(HasSubstr("the pass mine: %y in e"), HasSubstr("reshape")));
}

TEST(UserAnalysis, FollowsUpdatesBeforeFusion) {
  const auto module =
      ParseModule(R"(HloModule m ENTRY e { x = f32[8] parameter(0)  at = s32[] parameter(1)
    odd = f32[4] slice(x), slice={[1:8:2]}  head = f32[4] slice(x), slice={[0:4]}
    ROOT r = tuple(dynamic-update-slice(x, odd, at), odd, head) })")
          .value();
  const Dataflow flow(*module->entry());
  const std::vector<int64_t> heads = AliasAnalysis(*module).ChainHeads(flow);
  const int64_t x = flow.parameters()[0].value;
  EXPECT_EQ(heads[flow.results()[0].value], x);
  EXPECT_TRUE(flow.value(flow.results()[1].value).definer->is(Opcode::kSlice));
  EXPECT_EQ(flow.results()[2], (ValueView{x, 0, 16}));
}

}  // namespace
}  // namespace kiln
