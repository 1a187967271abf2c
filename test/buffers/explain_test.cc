#include "buffers/explain.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "buffers/planner.h"
#include "formats/hlo_text.h"

namespace kiln {
namespace {

TEST(ExplainTest, NamesThePeakTheCopiesAndTheKernelsAndKeepsTextAsText) {
  using ::testing::HasSubstr;
  const std::unique_ptr<HloModule> module = ParseHloText(R"(
    HloModule m
    square {
      x = f32[64] parameter(0)
      ROOT r = multiply(x, x), metadata={source_file="<script>.py" source_line=7}
    }
    first {
      x = f32[64] parameter(0)
      ROOT r = f32[1] slice(x), slice={[0:1]}
    }
    ENTRY main {
      x = f32[64] parameter(0)
      y = f32[64] fusion(x), kind=kLoop, calls=square, in_place={{0,0}}
      ROOT z = f32[1] fusion(y), kind=kLoop, calls=first
    })")
                                                .value();
  module->entry()->parameter(0)->set_name("<b>\033");
  const MemoryPlan plan = PlanMemory(*module).value();

  const std::string text = ExplainAsText(*module, plan), page = ExplainAsHtml(*module, plan);
  EXPECT_THAT(text, HasSubstr("Arena: 256 B; its lower bound, the peak in use, is 256 B."));
  EXPECT_THAT(text, HasSubstr("256 B  %<b>\\033.copy in main  %y updates it in place, but it is"));
  EXPECT_THAT(page, HasSubstr("<td>%y<td>f32[64]<td>multiply<td>&lt;script&gt;.py:7"));
  EXPECT_THAT(page, HasSubstr("<rect class=\"peak\""));
  EXPECT_THAT(page, Not(AnyOf(HasSubstr("<script"), HasSubstr("<b>"))));
}

}  // namespace
}  // namespace kiln
