#include "buffers/checker.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/call_graph.h"
#include "buffers/planner.h"
#include "formats/hlo_text.h"
#include "ir/status.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;

// Plans a module, which each test then breaks.
class CheckerTest : public testing::Test {
 protected:
  void Plan(const char* computations) {
    module_ = ParseHloText(Concat(R"(
      HloModule m
      flip {
        x = f32[16] parameter(0)
        ROOT r = f32[16] reverse(x), dimensions={0}
      }
      join {
        x = f32[16] parameter(0)
        y = f32[16] parameter(1)
        ROOT r = f32[16] add(x, y)
      }
      never {
        s = (f32[16], f32[16]) parameter(0)
        ROOT no = pred[] constant(false)
      })",
                                  computations))
                  .value();
    plan_ = PlanMemory(*module_).value();
  }

  HloInstruction* Find(std::string_view name) const {
    for (const HloComputation* computation : ControlFlowComputations(*module_)) {
      for (HloInstruction* op : computation->schedule()) {
        if (op->name() == name) return op;
      }
    }
    KILN_UNREACHABLE();
  }
  BufferSlice& SliceOf(std::string_view name) { return plan_.slices.at(Find(name))[0]; }
  // Puts `name` in new bytes at the end of the arena.
  BufferSlice& Isolate(std::string_view name) {
    plan_.arena_bytes += 128;
    return SliceOf(name) = {.offset = plan_.arena_bytes - 128, .size = 64};
  }
  std::string Verdict() const { return CheckPlan(*module_, plan_).ToString(); }

  std::unique_ptr<HloModule> module_;
  MemoryPlan plan_;
};

constexpr const char* kTwoTemporaries = R"(
  ENTRY main {
    x = f32[16] parameter(0)
    a = f32[16] fusion(x), kind=kLoop, calls=flip
    b = f32[16] fusion(a), kind=kLoop, calls=flip
    c = f32[16] fusion(b), kind=kLoop, calls=flip
    d = f32[16] fusion(c, a), kind=kLoop, calls=join, may_overwrite={{0,0}}
    ROOT e = f32[16] fusion(d), kind=kLoop, calls=flip
  })";

TEST_F(CheckerTest, RejectsAnOverlappedOffset) {
  Plan(kTwoTemporaries);
  for (const char* name : {"b", "d", "a"}) Isolate(name);
  Isolate("c");
  ASSERT_EQ(Verdict(), "OK");
  SliceOf("c").offset = SliceOf("a").offset + 60;
  EXPECT_THAT(Verdict(), testing::ContainsRegex("%d in main: it needs .* %c has overwritten"));
}

TEST_F(CheckerTest, AllowsOnlyTheDeclaredOverwrite) {
  Plan(kTwoTemporaries);
  for (const char* name : {"a", "b", "c"}) Isolate(name);
  SliceOf("d") = SliceOf("c");
  EXPECT_EQ(Verdict(), "OK");
  SliceOf("d").offset += 4;
  EXPECT_THAT(Verdict(), HasSubstr("%d in main: it overwrites operand 0 while reading it"));
  SliceOf("d") = SliceOf("a");
  EXPECT_THAT(Verdict(), HasSubstr("%d in main: it overwrites operand 1 while reading it"));
}

TEST_F(CheckerTest, RejectsWritesOutsideTheArenaAndResults) {
  Plan(kTwoTemporaries);
  SliceOf("b") = SliceOf("x");
  EXPECT_THAT(Verdict(), HasSubstr("it writes argument0[0:64], which is not writable"));
  SliceOf("b") = {.offset = plan_.arena_bytes - 60, .size = 64};
  EXPECT_THAT(Verdict(), HasSubstr("which is not writable"));
}

TEST_F(CheckerTest, RejectsAResultLeftInTheArena) {
  Plan(kTwoTemporaries);
  Isolate("e");
  EXPECT_THAT(Verdict(), HasSubstr("not in result0[0:64], where the caller expects it"));
}

TEST_F(CheckerTest, RejectsADroppedCopy) {
  Plan(R"(
    ENTRY main {
      x = f32[16] parameter(0)
      old = f32[16] fusion(x), kind=kLoop, calls=flip
      new = f32[16] fusion(old, x), kind=kUpdate, calls=join, in_place={{0,0}}
      ROOT both = f32[16] fusion(old, new), kind=kLoop, calls=join
    })");
  HloComputation& entry = *module_->entry();
  HloInstruction* copy = Find("old.copy");
  std::vector<HloInstruction*> schedule = entry.schedule();
  std::erase(schedule, copy);
  copy->ReplaceAllUsesWith(copy->operand(0));
  entry.Remove(copy);
  entry.set_schedule(schedule);
  EXPECT_THAT(Verdict(), HasSubstr("%new in main: it is not where the operand it updates is"));
  SliceOf("new") = SliceOf("old");
  EXPECT_THAT(Verdict(), testing::ContainsRegex("%both in main: .* %new has overwritten"));
}

TEST_F(CheckerTest, RejectsWhatOnlyTheSecondIterationWouldNotice) {
  Plan(R"(
    body {
      s = (f32[16], f32[16]) parameter(0)
      fixed = f32[16] get-tuple-element(s), index=0
      a = f32[16] fusion(fixed), kind=kLoop, calls=flip
      b = f32[16] fusion(a), kind=kLoop, calls=flip
      c = f32[16] fusion(b), kind=kLoop, calls=flip
      ROOT next = tuple(fixed, c)
    }
    ENTRY main {
      x = f32[16] parameter(0)
      y = f32[16] fusion(x), kind=kLoop, calls=flip
      start = tuple(y, x)
      loop = while(start), condition=never, body=body
      ROOT r = f32[16] get-tuple-element(loop), index=1
    })");
  SliceOf("b") = SliceOf("y");
  EXPECT_THAT(Verdict(), testing::ContainsRegex("%next in body: .* %b has overwritten"));
}

}  // namespace
}  // namespace kiln
