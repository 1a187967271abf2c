// Kernels that stop at a size of the call, against the interpreter, which computes everything.
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kiln/compiler.h"
#include "kiln/runner.h"

namespace kiln::extents_test {
namespace {

using testing::HasSubstr;

constexpr char kCombiners[] = R"(HloModule m
sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
largest { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] maximum(a, b) }
)";

std::unique_ptr<HloModule> Parse(const std::string& body) {
  return ParseModule(kCombiners + ("ENTRY e {" + body + "}")).value();
}

Literal Size(int64_t size) { return Literal::Scalar(ElementType::kS32, size); }

// The sizes are the last arguments. Each call leaves NaN in the memory of the next.
void ExpectSameAtSizes(const std::string& body, const std::vector<Dims>& sizes) {
  const std::unique_ptr<HloModule> module = Parse(body);
  const auto lowered = module->Clone();
  ASSERT_TRUE(RunPasses(*lowered, {"default"}).ok());
  EXPECT_THAT(PrintModule(*lowered), HasSubstr("mask("));
  const auto reference = Executable::Interpret(*module).value();
  for (const char* cpu : {"native", "generic"}) {
    const auto compiled =
        Executable::Compile(*module, {.cpu = cpu, .verify_each_pass = true}).value();
    std::vector<Literal> arguments = RandomArguments(compiled->signature(), 1), poison = arguments;
    for (Literal& x : poison) {
      for (int64_t i = 0; IsFloat(x.shape().type()) && i < x.shape().element_count(); ++i)
        x.SetDouble(i, NAN);
    }
    for (const Dims& each : sizes) {
      for (size_t i = 0; i < each.size(); ++i) {
        arguments.rbegin()[i] = Size(each.rbegin()[i]);
        poison.rbegin()[i] = Size(sizes.back().rbegin()[i]);
      }
      ASSERT_TRUE(compiled->Run(poison).ok());
      EXPECT_EQ(CompareResults(compiled->Run(arguments).value(), reference->Run(arguments).value()),
                absl::OkStatus())
          << cpu << " at " << testing::PrintToString(each) << body;
    }
  }
}

TEST(Extents, RowsWithGapsFillTiles) {
  ExpectSameAtSizes(R"(
    x = f32[<=5,<=70,40] parameter(0)
    w = f32[40,50] parameter(1)
    y = f32[<=5,<=70,50] dot(x, w), lhs_contracting_dims={2}, rhs_contracting_dims={0}
    ROOT r = f32[<=5,<=70,50] tanh(y))",
                    {{0, 9}, {3, 0}, {1, 1}, {2, 7}, {4, 69}, {5, 70}});
}

TEST(Extents, DepthEndsInAnyBlock) {
  ExpectSameAtSizes(R"(
    x = f32[<=3,<=900,24] parameter(0)
    ROOT y = f32[24,24] dot(x, x), lhs_contracting_dims={0,1}, rhs_contracting_dims={0,1})",
                    {{0, 900}, {3, 0}, {1, 1}, {2, 385}, {1, 899}, {3, 900}});
}

TEST(Extents, ASumAddsItsInitialValueOnce) {
  ExpectSameAtSizes(R"(
    x = f32[3,<=40000] parameter(0)
    five = f32[] constant(5)
    ROOT y = f32[3] reduce(x, five), dimensions={1}, to_apply=sum)",
                    {{0}, {1}, {65}, {4097}, {39999}, {40000}});
}

TEST(Extents, ASizeMayDependOnWhatItLimits) {
  ExpectSameAtSizes(R"(
    x = f32[8192] parameter(0)
    n = s32[] parameter(1)
    y = f32[8192] sine(x)
    zero = f32[] constant(0)
    zeros = f32[8192] broadcast(zero), dimensions={}
    i = s32[8192] iota(), iota_dimension=0
    ns = s32[8192] broadcast(n), dimensions={}
    first = pred[8192] compare(i, ns), direction=LT
    kept = f32[8192] select(first, y, zeros)
    top = f32[] reduce(kept, zero), dimensions={0}, to_apply=largest
    scale = f32[] constant(9000)
    many = f32[] multiply(top, scale)
    m = s32[] convert(many)
    ms = s32[8192] broadcast(m), dimensions={}
    later = pred[8192] compare(ms, i), direction=LE
    ROOT r = f32[8192] select(later, zeros, y))",
                    {{-4}, {0}, {1}, {3000}, {9000}});
}

TEST(Extents, AMaskThatDoesNotEndTheDepthStillCounts) {
  const std::string masks = R"(
    x = f32[128,128] parameter(0)
    given_n = s32[] parameter(1)
    given_m = s32[] parameter(2)
    n = s64[] convert(given_n)
    m = s64[] convert(given_m)
    zero = f32[] constant(0)
    rows = f32[128,128] mask(x, n, zero), dimensions={0}
    columns = f32[128,128] mask(x, n, zero), dimensions={1})";
  for (const char* dot :
       {"a = mask(rows, m, zero), dimensions={0} b = mask(a, n, zero), dimensions={0}"
        " ROOT r = dot(b, rows), lhs_contracting_dims={0}, rhs_contracting_dims={0}",
        "b = mask(columns, n, zero), dimensions={0}"
        " ROOT r = dot(columns, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
        "a = slice(columns), slice={[0:128], [0:64]} b = slice(x), slice={[0:64], [0:128]}"
        " c = mask(b, n, zero), dimensions={0}"
        " ROOT r = dot(a, c), lhs_contracting_dims={1}, rhs_contracting_dims={0}"}) {
    ExpectSameAtSizes(masks + " " + dot, {{0, 5}, {40, 9}, {9, 40}, {100, 70}, {128, 128}});
  }
}

// Two heads of `queries` over 300 keys. `masking` makes `masked` of `scores`, `i` and `n`.
std::string Attention(int queries, const std::string& masking) {
  return absl::StrReplaceAll(R"(
    q = f32[2,Q,16] parameter(0)
    k = f32[2,300,16] parameter(1)
    v = f32[2,300,16] parameter(2)
    count = s32[] parameter(3)
    scores = f32[2,Q,300] dot(q, k), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={2}
    i = s32[Q,300] iota(), iota_dimension=1
    n = s32[Q,300] broadcast(count), dimensions={}
    zero = f32[] constant(0)
    low = f32[] constant(-1e9)
    lowest = f32[] constant(-inf))" +
                                 masking + R"(
    top = f32[2,Q] reduce(masked, lowest), dimensions={2}, to_apply=largest
    tops = f32[2,Q,300] broadcast(top), dimensions={0,1}
    less = f32[2,Q,300] subtract(masked, tops)
    e = f32[2,Q,300] exponential(less)
    total = f32[2,Q] reduce(e, zero), dimensions={2}, to_apply=sum
    totals = f32[2,Q,300] broadcast(total), dimensions={0,1}
    p = f32[2,Q,300] divide(e, totals)
    ROOT r = f32[2,Q,16] dot(p, v), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1})",
                             {{"Q", std::to_string(queries)}});
}

constexpr char kSelect[] = R"(
    seen = pred[Q,300] compare(i, n), direction=LE
    all = pred[2,Q,300] broadcast(seen), dimensions={1,2}
    lows = f32[2,Q,300] broadcast(low), dimensions={}
    masked = f32[2,Q,300] select(all, scores, lows))";

// Each query sees one key more than the one before it.
constexpr char kRisingBias[] = R"(
    row = s32[Q,300] iota(), iota_dimension=0
    end = s32[Q,300] add(n, row)
    hidden = pred[Q,300] compare(i, end), direction=GE
    lows = f32[Q,300] broadcast(low), dimensions={}
    distance = f32[Q,300] convert(row)
    bias = f32[Q,300] select(hidden, lows, distance)
    all = f32[2,Q,300] broadcast(bias), dimensions={1,2}
    masked = f32[2,Q,300] add(all, scores))";

// Below 0, some rows keep no key, and average over all.
TEST(Extents, AttentionEndsAtTheLastKeyThatIsKept) {
  for (const char* masking : {kSelect, kRisingBias}) {
    for (int queries : {1, 13})
      ExpectSameAtSizes(Attention(queries, masking), {{-2}, {1}, {37}, {290}, {400}});
  }
}

TEST(Extents, StrictNumericsLetAMaskedValueCount) {
  const auto compiled =
      Executable::Compile(*Parse(Attention(4, kSelect)), {.strict_numerics = true}).value();
  std::vector<Literal> arguments = RandomArguments(compiled->signature(), 1);
  arguments[2].SetDouble(299 * 16, NAN);
  arguments[3] = Size(10);
  EXPECT_TRUE(std::isnan(compiled->Run(arguments).value()[0].GetDouble(0)));
}

}  // namespace
}  // namespace kiln::extents_test
