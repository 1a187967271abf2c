// Attention as one op, against the interpreter.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cpu/paths.h"

namespace kiln::attention_test {
namespace {

using testing::HasSubstr, testing::Not;

// Each piece is HLO text, in which the capitals of `Case::Text` stand for sizes.
// These make `k` and `v`, with dimensions [2,KEYS,*], of the parameters `keys` and `values`.
constexpr char kByHeads[] = R"(
    keys = CACHE[2,KEYS,DEPTH] parameter(1)
    values = CACHE[2,KEYS,WIDTH] parameter(2)
    k = f32[2,KEYS,DEPTH] convert(keys)
    v = f32[2,KEYS,WIDTH] convert(values))";

constexpr char kByPositions[] = R"(
    keys = CACHE[KEYS,2,DEPTH] parameter(1)
    values = CACHE[KEYS,2,WIDTH] parameter(2)
    turned_keys = transpose(keys), dimensions={1,0,2}
    turned_values = transpose(values), dimensions={1,0,2}
    k = f32[2,KEYS,DEPTH] convert(turned_keys)
    v = f32[2,KEYS,WIDTH] convert(turned_values))";

constexpr char kScaledLayer[] = R"(
    keys = s8[3,2,KEYS,DEPTH] parameter(1)
    values = s8[3,2,KEYS,WIDTH] parameter(2)
    scales = f32[2,KEYS] parameter(4)
    origin = s32[] constant(0)
    layer = s32[] remainder(position, s32[] constant(3))
    own_keys = dynamic-slice(keys, layer, origin, origin, origin), dynamic_slice_sizes={1,2,KEYS,DEPTH}
    own_values = slice(values), slice={[1:2], [0:2], [0:KEYS], [0:WIDTH]}
    key_scales = f32[2,KEYS,DEPTH] broadcast(scales), dimensions={0,1}
    value_scales = f32[2,KEYS,WIDTH] broadcast(scales), dimensions={0,1}
    k = multiply(key_scales, f32[2,KEYS,DEPTH] convert(s8[2,KEYS,DEPTH] reshape(own_keys)))
    v = multiply(f32[2,KEYS,WIDTH] convert(s8[2,KEYS,WIDTH] reshape(own_values)), value_scales))";

// These make `masked` of `scores` and `seen`.
constexpr char kSelect[] = R"(
    all_seen = pred[SCORES] broadcast(seen), dimensions={1,2}
    lows = f32[SCORES] broadcast(f32[] constant(-1e9)), dimensions={}
    masked = select(all_seen, scores, lows))";

constexpr char kBias[] = R"(
    zeros = f32[QUERIES,KEYS] broadcast(zero), dimensions={}
    lows = f32[QUERIES,KEYS] broadcast(lowest), dimensions={}
    bias = f32[SCORES] broadcast(select(seen, zeros, lows)), dimensions={1,2}
    masked = add(scores, bias))";

constexpr char kCappedWithoutMask[] = "\n masked = tanh(scores)";

// These make `r` of `e` and `total`.
constexpr char kDivideFirst[] = R"(
    totals = f32[SCORES] broadcast(total), dimensions={0,1}
    r = f32[RESULT] dot(divide(e, totals), all_v), MIX)";

constexpr char kDivideLast[] = R"(
    totals = f32[RESULT] broadcast(total), dimensions={0,1}
    mixed = f32[RESULT] dot(e, all_v), MIX
    r = divide(mixed, totals))";

constexpr char kRoundShares[] = R"(
    totals = f32[SCORES] broadcast(total), dimensions={0,1}
    shares = f32[SCORES] convert(bf16[SCORES] convert(divide(e, totals)))
    r = f32[RESULT] dot(shares, all_v), MIX)";

// Two heads of keys, each repeated for `group` heads of queries. Query i is at `position` + i.
struct Case {
  int group = 3, queries = 1, keys = 420, depth = 32, width = 32;
  std::string cache = "f16", storage = kByHeads, masking = kBias, ending = kDivideFirst;
  std::string root = "copy(r)";
  // Whether the maximum and the sum end at `size`.
  bool is_sized = false;

  std::string Text() const {
    const std::string text = absl::StrCat(kCombiners, R"(ENTRY e {
    q = f32[HEADS,QUERIES,DEPTH] parameter(0)
    position = s32[] parameter(3)
    zero = f32[] constant(0)
    lowest = f32[] constant(-inf))",
                                          storage, R"(
    each_k = f32[2,GROUP,KEYS,DEPTH] broadcast(k), dimensions={0,2,3}
    each_v = f32[2,GROUP,KEYS,WIDTH] broadcast(v), dimensions={0,2,3}
    all_k = f32[HEADS,KEYS,DEPTH] reshape(each_k)
    all_v = f32[HEADS,KEYS,WIDTH] reshape(each_v)
    products = f32[SCORES] dot(q, all_k), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={2}
    scale = f32[SCORES] broadcast(f32[] constant(0.75)), dimensions={}
    scores = multiply(products, scale)
    query = s32[QUERIES,KEYS] iota(), iota_dimension=0
    key = s32[QUERIES,KEYS] iota(), iota_dimension=1
    start = s32[QUERIES,KEYS] broadcast(position), dimensions={}
    seen = compare(key, add(start, query)), direction=LE)",
                                          masking, R"(
    top_terms = TOP_TERMS
    top = reduce(top_terms, lowest), dimensions={2}, to_apply=max
    tops = f32[SCORES] broadcast(top), dimensions={0,1}
    e = exponential(subtract(masked, tops))
    sum_terms = SUM_TERMS
    total = reduce(sum_terms, zero), dimensions={2}, to_apply=sum)",
                                          ending, "\n ROOT result = ", root, "\n}");
    return absl::StrReplaceAll(
        text,
        {{"SCORES", absl::StrCat(2 * group, ",", queries, ",", keys)},
         {"RESULT", absl::StrCat(2 * group, ",", queries, ",", width)},
         {"HEADS", absl::StrCat(2 * group)},
         {"GROUP", absl::StrCat(group)},
         {"QUERIES", absl::StrCat(queries)},
         {"KEYS", absl::StrCat(keys)},
         {"DEPTH", absl::StrCat(depth)},
         {"WIDTH", absl::StrCat(width)},
         {"CACHE", cache},
         {"TOP_TERMS", is_sized ? "mask(masked, size, lowest), dimensions={2}" : "copy(masked)"},
         {"SUM_TERMS", is_sized ? "mask(e, size, f32[] constant(-0)), dimensions={2}" : "copy(e)"},
         {"MIX",
          "lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, "
          "rhs_contracting_dims={1}"}});
  }

  std::unique_ptr<HloModule> Module() const { return ParseModule(Text()).value(); }

  std::string Lowered(const CompileOptions& options = {}) const {
    const std::unique_ptr<HloModule> module = Module();
    EXPECT_EQ(RunPasses(*module, {"default"}, options), absl::OkStatus());
    return PrintModule(*module);
  }
};

using Arguments = std::vector<Literal>;

// Below position 0, some rows keep no key.
void ExpectAgrees(const Case& test, const std::function<void(Arguments&)>& edit = nullptr) {
  ASSERT_THAT(test.Lowered(), HasSubstr("step.attention")) << test.Text();
  const auto reference = Executable::Interpret(*test.Module()).value();
  for (const char* cpu : {"native", "generic"}) {
    const auto compiled =
        Executable::Compile(*test.Module(), {.cpu = cpu, .verify_each_pass = true}).value();
    Arguments arguments = RandomArguments(compiled->signature(), 1);
    if (edit) edit(arguments);
    for (int position : {test.keys, -2, 0, 13, test.keys * 2 / 3}) {
      arguments[3] = Literal::Scalar(ElementType::kS32, position);
      EXPECT_EQ(CompareResults(compiled->Run(arguments).value(), reference->Run(arguments).value()),
                absl::OkStatus())
          << cpu << " at " << position << "\n"
          << test.Text();
    }
  }
}

TEST(Attention, AFewRowsReadAnyCacheWhereItLies) {
  ExpectAgrees({});
  ExpectAgrees({.group = 1, .keys = 128, .cache = "bf16", .masking = kSelect});
  ExpectAgrees({.group = 7, .cache = "f32", .storage = kByPositions, .ending = kDivideLast});
  ExpectAgrees({.group = 2, .queries = 2, .depth = 24, .width = 40, .storage = kScaledLayer});
  ExpectAgrees({.keys = 37, .depth = 128, .width = 8, .masking = kCappedWithoutMask});
}

TEST(Attention, ManyRowsGoInSlabs) {
  ExpectAgrees({.queries = 47, .keys = 301, .depth = 16, .width = 16});
  ExpectAgrees({.group = 1, .queries = 19, .depth = 8, .width = 24, .masking = kSelect});
  ExpectAgrees({.queries = 5, .keys = 64, .storage = kScaledLayer, .ending = kDivideLast});
}

TEST(Attention, StopsAtTheLastQueryThatIsNeeded) {
  const std::string first_few =
      "mask(r, s64[] convert(remainder(position, s32[] constant(60))), zero), dimensions={1}";
  const Case test = {.queries = 50, .keys = 100, .depth = 8, .width = 16, .root = first_few};
  EXPECT_THAT(test.Lowered(), testing::ContainsRegex("kind=kRoutine[^\n]*extents"));
  ExpectAgrees(test);
}

// With equal scores, shares are far from a tie, and one that is not rounded would show.
TEST(Attention, RoundsSharesThatTheProgramRounds) {
  const auto flatten = [](Arguments& arguments) { arguments[0] = Literal(arguments[0].shape()); };
  ExpectAgrees({.ending = kRoundShares}, flatten);
  ExpectAgrees({.queries = 3, .keys = 300, .ending = kRoundShares}, flatten);
}

TEST(Attention, KeepsSpecialValuesOfKeysThatAreSeen) {
  for (int queries : {1, 6}) {
    for (double special : {NAN, INFINITY, -INFINITY, 1e30f}) {
      ExpectAgrees({.queries = queries, .keys = 200, .depth = 8, .width = 8, .cache = "f32"},
                   [&](Arguments& arguments) { arguments[1].SetDouble(3, special); });
    }
  }
}

TEST(Attention, ReadsNoValueThatItsRowsCannotSee) {
  for (int queries : {1, 20}) {
    const Case test = {.queries = queries, .masking = kSelect};
    const auto compiled = Executable::Compile(*test.Module()).value();
    Arguments arguments = RandomArguments(compiled->signature(), 1);
    arguments[3] = Literal::Scalar(ElementType::kS32, 250);
    const Arguments clean = compiled->Run(arguments).value();
    for (int64_t i = (250 + queries) * test.width; i < test.keys * test.width; ++i) {
      arguments[1].SetDouble(i, NAN);
      arguments[2].SetDouble(i, NAN);
    }
    EXPECT_EQ(CompareResults(compiled->Run(arguments).value(), clean, /*exact=*/true),
              absl::OkStatus());
  }
}

TEST(Attention, LeavesScoresThatReadOtherProducts) {
  for (const char* others :
       {"reverse(scores), dimensions={2}", "transpose(scores), dimensions={0,2,1}"}) {
    const Case test = {
        .queries = 32,
        .keys = 32,
        .masking = absl::StrCat("\n others = ", others, "\n masked = add(scores, others)")};
    EXPECT_THAT(test.Lowered(), Not(HasSubstr("step.attention")));
    EXPECT_EQ(RunAndCompare(*test.Module()), absl::OkStatus());
  }
}

TEST(Attention, EndsAtASizeOfTheCall) {
  const std::string sized = R"(
    size = s64[] convert(position)
    masked = copy(scores))";
  const std::string ending = R"(
    totals = f32[SCORES] broadcast(total), dimensions={0,1}
    shares = mask(divide(e, totals), size, zero), dimensions={2}
    kept_v = mask(all_v, size, zero), dimensions={1}
    r = f32[RESULT] dot(shares, kept_v), MIX)";
  for (int queries : {1, 9})
    ExpectAgrees({.queries = queries, .masking = sized, .ending = ending, .is_sized = true});
}

TEST(Attention, ExplainsWhatStaysPlain) {
  std::string notes;
  const CompileOptions explaining = {.explain = "unwritten.html",
                                     .note = [&](std::string_view note) { notes += note; }};
  EXPECT_THAT(Case().Lowered(explaining), HasSubstr("step.attention"));
  EXPECT_THAT(notes, HasSubstr("attention is one op in 1 place"));
  EXPECT_THAT(Case{.root = "tuple(r, e)"}.Lowered(explaining), Not(HasSubstr("step.attention")));
  EXPECT_THAT(notes, HasSubstr("have another use"));
  EXPECT_THAT(Case{.depth = 20}.Lowered(explaining), Not(HasSubstr("step.attention")));
  EXPECT_THAT(notes, HasSubstr("its heads are 20 wide"));
  EXPECT_THAT((Case{.group = 1, .queries = 64, .masking = kCappedWithoutMask}.Lowered(explaining)),
              Not(HasSubstr("step.attention")));
  EXPECT_THAT(notes, HasSubstr("they are as quick"));
  EXPECT_THAT(Case().Lowered({.strict_numerics = true}), Not(HasSubstr("step.attention")));
}

}  // namespace
}  // namespace kiln::attention_test
