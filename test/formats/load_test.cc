#include "kiln/compiler.h"

#include <algorithm>
#include <filesystem>
#include <string>

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "formats/hlo_proto.h"
#include "formats/hlo_text.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr char kScheduled[] = R"(HloModule m, is_scheduled=true,
  input_output_alias={ {1}: (0, {}, must-alias) }, buffer_donor={ (1, {}) }
ENTRY e {
  x = f32[4] parameter(0)
  y = f32[4] parameter(1)
  second = f32[4] negate(y)
  first = f32[4] add(x, y), control-predecessors={second}
  ROOT r = (f32[4], f32[4]) tuple(first, second)
})";

std::string Reprinted(std::string_view bytes) {
  const auto module = ParseModule(bytes);
  return module.ok() ? ToHloText(**module) : module.status().ToString();
}

std::string ErrorOf(std::string_view bytes) {
  return std::string(ParseModule(bytes, "file").status().message());
}

TEST(Load, AnErrorHasItsPlaceAsData) {
  const absl::Status error =
      ParseModule("HloModule m\nENTRY e {\n x = f32[2] parameter(0)\n ROOT y = f32[3] negate(x)\n}",
                  "7.hlo")
          .status();
  EXPECT_THAT(std::string(error.message()), StartsWith("7.hlo:4:2: %y in e: "));
  EXPECT_EQ(error.GetPayload("kiln/file"), "7.hlo");
  EXPECT_EQ(error.GetPayload("kiln/position"), "4:2");
  EXPECT_EQ(error.GetPayload("kiln/instruction"), "y");
}

// Field 1 of a message, as HloProto holds a module and HloSnapshot an HloProto.
std::string Wrapped(const std::string& message) {
  std::string length;
  for (size_t rest = message.size(); rest > 0; rest >>= 7) {
    length += static_cast<char>((rest & 127) | (rest > 127 ? 128 : 0));
  }
  return "\x0a" + length + message;
}

TEST(Load, RoundTripsTheScheduleAndAliases) {
  const std::string text = Reprinted(kScheduled);
  EXPECT_THAT(text, HasSubstr("must-alias"));
  EXPECT_THAT(text, HasSubstr("buffer_donor"));
  EXPECT_LT(text.find("%second ="), text.find("%first ="));
  EXPECT_EQ(Reprinted(text), text);
  EXPECT_EQ(Reprinted(ToHloProto(*ParseModule(text).value()).value()), text);
}

TEST(Load, RoundTripsEveryModuleAmongTheTests) {
  int count = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(KILN_ROOT "/test")) {
    if (file.path().extension() != ".hlo") continue;
    const auto module = LoadModule(file.path());
    ASSERT_TRUE(module.ok()) << module.status();
    const std::string text = ToHloText(**module);
    EXPECT_EQ(Reprinted(text), text) << file.path();
    // A proto's names are unique in the whole module.
    const std::string renamed = Reprinted(ToHloProto(**module).value());
    EXPECT_EQ(std::ranges::count(renamed, '='), std::ranges::count(text, '=')) << file.path();
    EXPECT_EQ(Reprinted(ToHloProto(*ParseModule(renamed).value()).value()), renamed) << file.path();
    ++count;
  }
  EXPECT_GT(count, 20);
}

TEST(Load, FindsTheModuleInItsContainers) {
  const std::string proto = ToHloProto(*ParseModule(kScheduled).value()).value();
  EXPECT_EQ(Reprinted(Wrapped(proto)), Reprinted(kScheduled));
  EXPECT_EQ(Reprinted(Wrapped(Wrapped(proto))), Reprinted(kScheduled));
}

TEST(Load, ReadsTextAsEditorsSaveIt) {
  const std::string windows = absl::StrReplaceAll(kScheduled, {{"\n", "\r\n"}});
  EXPECT_EQ(Reprinted("\xEF\xBB\xBF" + windows), Reprinted(kScheduled));
  EXPECT_THAT(ErrorOf(std::string("\xFF\xFEH\0l\0o\0", 8)), HasSubstr("UTF-16"));
}

TEST(Load, RefusesEveryTruncationOfText) {
  const std::string text = kScheduled;
  for (size_t size = 0; size < text.size(); ++size) {
    EXPECT_THAT(ErrorOf(text.substr(0, size)), StartsWith("file:")) << size;
  }
}

// A text proto of `negate(x)`, with the ids that the test chooses.
std::string Negation(int negate_id, int operand_id, int root_id, int entry_id) {
  return absl::Substitute(R"(name: "m" entry_computation_id: $3
    computations { name: "e" id: 1 root_id: $2
      instructions { name: "x" id: 1 opcode: "parameter" shape { element_type: F32 } }
      instructions { name: "n" id: $0 opcode: "negate" operand_ids: $1 shape { element_type: F32 } }
    })",
                          negate_id, operand_id, root_id, entry_id);
}

TEST(Load, ChecksIds) {
  EXPECT_THAT(Reprinted(Negation(2, 1, 2, 1)), HasSubstr("negate(%x)"));
  EXPECT_THAT(ErrorOf(Negation(1, 1, 1, 1)), HasSubstr("two instructions have id 1"));
  EXPECT_THAT(ErrorOf(Negation(2, 7, 2, 1)), HasSubstr("no instruction has id 7"));
  EXPECT_THAT(ErrorOf(Negation(2, 2, 2, 1)), HasSubstr("depends on itself"));
  EXPECT_THAT(ErrorOf(Negation(2, 1, 9, 1)), HasSubstr("no instruction has id 9"));
  EXPECT_THAT(ErrorOf(Negation(2, 1, 2, 5)), HasSubstr("no computation has id 5"));
}

std::string WithRoot(const std::string& root) {
  return "HloModule m\nENTRY e {\n  ROOT r = " + root + "\n}";
}

TEST(Load, RefusesWhatIsPastALimit) {
  const std::string nested = std::string(100'000, '(') + "f32[]" + std::string(100'000, ')');
  EXPECT_THAT(ErrorOf(WithRoot(nested + " parameter(0)")), StartsWith("file:3:"));
  EXPECT_THAT(ErrorOf(WithRoot("f32[2147483648,2147483648] parameter(0)")), HasSubstr("limit"));
}

TEST(Load, NamesWhatIsWrongWithAConstant) {
  EXPECT_THAT(ErrorOf(WithRoot("f32[3] constant({1, 2})")), StartsWith("file:3:"));
  EXPECT_THAT(ErrorOf(WithRoot("f32[300] constant({...})")), HasSubstr("elided"));
}

}  // namespace
}  // namespace kiln
