// Programs that are large or particular enough to take paths that generated ones seldom reach.
#include <algorithm>
#include <string>

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "cpu/paths.h"

namespace kiln {
namespace {

// The steps of one run of the compiled module, and how many tasks each has.
std::vector<int64_t> TasksOfSteps(const std::string& body) {
  const auto executable = Executable::Compile(*ParseModule(kCombiners + body).value()).value();
  std::vector<Literal> arrays = RandomArguments(executable->signature(), 0);
  const size_t arguments = arrays.size();
  for (const auto& result : executable->signature().results) arrays.emplace_back(result.shape);
  std::vector<void*> addresses;
  for (Literal& array : arrays) addresses.push_back(array.mutable_bytes().data());
  std::vector<int64_t> tasks;
  EXPECT_EQ(
      executable->Profile(
          std::span(addresses).first(arguments), std::span(addresses).subspan(arguments),
          [&](const Executable::Step& step, int64_t, int64_t) { tasks.push_back(step.tasks); }),
      absl::OkStatus());
  return tasks;
}

// `masking` makes `scores` from `raw` and from `back`, which is each query's position less the
// key's.
std::string Attention(const std::string& masking) {
  return absl::StrReplaceAll(
      R"(ENTRY e {
    q = f32[300,8,20] parameter(0)  k = f32[300,8,20] parameter(1)  v = f32[300,8,24] parameter(2)
    raw = SCORES dot(q, k), lhs_batch_dims={1}, rhs_batch_dims={1}, lhs_contracting_dims={2}, rhs_contracting_dims={2}
    query = s32[300,300] iota(), iota_dimension=0
    key = s32[300,300] iota(), iota_dimension=1
    back = subtract(query, key)
    MASKING
    top = reduce(scores, f32[] constant(-inf)), dimensions={2}, to_apply=max
    tops = SCORES broadcast(top), dimensions={0,1}
    weights = exponential(subtract(scores, tops))
    total = reduce(weights, f32[] constant(0)), dimensions={2}, to_apply=sum
    totals = SCORES broadcast(total), dimensions={0,1}
    mixed = dot(divide(weights, totals), v), lhs_batch_dims={0}, rhs_batch_dims={1}, lhs_contracting_dims={2}, rhs_contracting_dims={0}
    ROOT r = transpose(mixed), dimensions={1,0,2} })",
      {{"MASKING", absl::StrReplaceAll(masking, {{"SCORES", "f32[8,300,300]"}})},
       {"SCORES", "f32[8,300,300]"}});
}

TEST(FastPaths, AttentionRunsInBlocks) {
  ExpectPathAgrees(Attention("scores = negate(raw)"),
                   "ROOT [^\n]*f32.300,8,24. fusion[^\n]*kind=kRow");
}

TEST(FastPaths, ACausalMaskSkipsKeys) {
  ExpectPathAgrees(
      Attention(R"(keeps = compare(back, s32[300,300] broadcast(s32[] constant(0))), direction=GE
    all = pred[8,300,300] broadcast(keeps), dimensions={1,2}
    scores = select(all, raw, SCORES broadcast(f32[] constant(-1e9))))"),
      "f32.8,160,160. dot");
}

TEST(FastPaths, AnAddedSlidingMaskSkipsKeys) {
  ExpectPathAgrees(
      Attention(
          R"(far = compare(abs(back), s32[300,300] broadcast(s32[] constant(20))), direction=GT
    bias = select(far, f32[300,300] broadcast(f32[] constant(-inf)), f32[300,300] broadcast(f32[] constant(0)))
    all = SCORES broadcast(bias), dimensions={1,2}
    scores = add(raw, all))"),
      "f32.8,140,172. dot");
}

TEST(FastPaths, ARowWithNoKeyKeepsThemAll) {
  ExpectPathAgrees(
      Attention(R"(keeps = compare(back, s32[300,300] broadcast(s32[] constant(0))), direction=GT
    all = pred[8,300,300] broadcast(keeps), dimensions={1,2}
    scores = select(all, raw, SCORES broadcast(f32[] constant(-1e9))))"),
      "f32.8,300,300. dot");
}

TEST(FastPaths, ASecondMaskMayLeaveARowNoKey) {
  const std::string masking = R"(
    keeps = compare(back, s32[300,300] broadcast(s32[] constant(0))), direction=GE
    all = pred[8,300,300] broadcast(keeps), dimensions={1,2}
    is_real = compare(raw, SCORES broadcast(f32[] constant(0))), direction=GT
    padded = select(is_real, raw, SCORES broadcast(f32[] constant(-1e9)))
    scores = select(all, padded, SCORES broadcast(f32[] constant($0))))";
  ExpectPathAgrees(Attention(absl::Substitute(masking, "-1e9")), "f32.8,300,300. exponential");
  ExpectPathAgrees(Attention(absl::Substitute(masking, "-inf")), "f32.8,160,160. exponential");
}

TEST(FastPaths, ScansOfSeveralArraysTakeLinearTime) {
  ExpectPathAgrees(
      R"(both { a = f32[] parameter(0)  i = s32[] parameter(1)  b = f32[] parameter(2)  j = s32[] parameter(3)
      ROOT r = tuple(maximum(a, b), add(i, j)) }
    ENTRY e { x = f32[1000] parameter(0)  k = s32[1000] parameter(1)
    ROOT r = reduce-window(x, k, f32[] constant(-inf), s32[] constant(0)), window={size=1000 pad=0_999}, to_apply=both })",
      "s32.63,16.");
}

TEST(FastPaths, PaddingIsKeptWhereAConversionMakesWeightsInfinite) {
  ExpectPathAgrees(R"(ENTRY e {
    x = f16[1,4,1] parameter(0)  i = s32[] parameter(1)  zero = s32[] constant(0)
    all = f32[4,1,1] constant({{{1e6}}, {{2e6}}, {{3e6}}, {{4e6}}})
    some = dynamic-slice(all, i, zero, zero), dynamic_slice_sizes={3,1,1}
    ROOT y = convolution(exponential(x), f16[3,1,1] convert(some)), window={size=3 pad=1_1}, dim_labels=b0f_0io->b0f })",
                   " pad\\(");
}

TEST(FastPaths, OnlyTheLoopThatStartsAtPlusZeroAccumulatesInPlace) {
  ExpectPathAgrees(R"(
    more { s = (s32[], f32[16,4]) parameter(0)  i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant(11)), direction=LT }
    body { s = (s32[], f32[16,4]) parameter(0)  i = get-tuple-element(s), index=0  x = get-tuple-element(s), index=1
      row = f32[1,4] broadcast(f32[] convert(i))
      term = dynamic-update-slice(f32[16,4] broadcast(f32[] constant(0)), row, i, s32[] constant(0))
      ROOT r = tuple(add(i, s32[] constant(1)), add(x, term)) }
    ENTRY e { zero = s32[] constant(0)
      plus = while(tuple(zero, f32[16,4] broadcast(f32[] constant(0)))), condition=more, body=body
      minus = while(tuple(zero, f32[16,4] broadcast(f32[] constant(-0)))), condition=more, body=body
      ROOT r = tuple(plus, minus) })",
                   "f32.1,4. dynamic-slice");
}

TEST(FastPaths, TransposedConvolutionsSplitByPhase) {
  for (const char* window : {"size=3x4 pad=2_1x1_2 lhs_dilate=2x2",
                             "size=3x4 pad=-1_3x5_-1 lhs_dilate=4x3 rhs_reversal=1x0"}) {
    ExpectPathAgrees(absl::Substitute(R"(ENTRY e {
      x = f32[2,5,6,8] parameter(0)  w = f32[3,4,8,16] parameter(1)
      ROOT y = convolution(x, w), window={$0}, dim_labels=b01f_01io->b01f })",
                                      window),
                     "window=.size=1x");
  }
}

TEST(FastPaths, APhaseKeepsTheNanOfAnotherTap) {
  ExpectPathAgrees(R"(ENTRY e {
    x = f32[4,30,8] parameter(0)  given = f32[2,8,16] parameter(1)
    w = dynamic-update-slice(given, f32[1,1,1] constant({{{inf}}}), s32[] constant(1), s32[] constant(0), s32[] constant(3))
    ROOT y = convolution(x, w), window={size=2 pad=1_1 lhs_dilate=2}, dim_labels=b0f_0io->b0f })",
                   "window=.size=1}");
}

TEST(FastPaths, ThreadsShareALongDepth) {
  for (const char* depth : {"40000", "40009"}) {
    const std::string body =
        absl::Substitute(R"(ENTRY e { a = f32[$0,5] parameter(0)  b = f32[$0,7] parameter(1)
      ROOT r = dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0} })",
                         depth);
    ExpectPathAgrees(body, "f32.[0-9]+,5,7. dot");
    EXPECT_GT(std::ranges::max(TasksOfSteps(body)), 4);
  }
}

TEST(FastPaths, ThreadsShareTheBatchOfAWeightGradient) {
  ExpectPathAgrees(R"(ENTRY e { x = f32[12,24,24,2] parameter(0)  dy = f32[12,24,24,16] parameter(1)
    ROOT r = convolution(x, dy), window={size=24x24 pad=1_1x1_1}, dim_labels=f01b_i01o->01bf })",
                   "feature_group_count=4");
}

TEST(FastPaths, ThreadsShareAScatterByBands) {
  const std::string scatters = R"(last { a = f32[] parameter(0)  ROOT b = f32[] parameter(1) }
    ENTRY e {
    x = f32[9,40] parameter(0)  at = s32[3000,1] parameter(1)  rows = f32[3000,40] parameter(2)
    added = scatter(x, at, rows), update_window_dims={1}, inserted_window_dims={0},
      scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum
    set = scatter(x, at, rows), update_window_dims={1}, inserted_window_dims={0},
      scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=last
    ROOT r = tuple(added, set) })";
  ExpectPathAgrees(scatters, "kind=kUpdate");
  EXPECT_THAT(TasksOfSteps(scatters), testing::Contains(testing::Gt(1)).Times(2));
}

TEST(FastPaths, AllPairsOfPointsReadThemByCoordinate) {
  ExpectPathAgrees(R"(ENTRY e {
    x = f32[50,3] parameter(0)
    from = f32[50,50,3] broadcast(x), dimensions={0,2}
    to = f32[50,50,3] broadcast(x), dimensions={1,2}
    ROOT r = reduce(abs(subtract(from, to)), f32[] constant(0)), dimensions={2}, to_apply=sum })",
                   "f32.3,50. transpose");
}

// Runs `step`, which makes `next` from `i`, `x` and the invariant `w`, `trips` times.
std::string Loop(int trips, const std::string& step) {
  return absl::Substitute(R"(
    body { s = (s32[], f32[8,20], f32[20,20]) parameter(0)
      i = get-tuple-element(s), index=0  x = get-tuple-element(s), index=1  w = get-tuple-element(s), index=2
      $1
      ROOT r = tuple(add(i, s32[] constant(1)), next, w) }
    more { s = (s32[], f32[8,20], f32[20,20]) parameter(0)  i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant($0)), direction=LT }
    ENTRY e { x = f32[8,20] parameter(0)  w = f32[20,20] parameter(1)
      ROOT r = while(tuple(s32[] constant(0), x, w)), condition=more, body=body })",
                          trips, step);
}

TEST(FastPaths, AnInvariantIsPackedBeforeItsLoop) {
  ExpectPathAgrees(Loop(2, "next = dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={1}"),
                   "f32.1,2,20,16.[^\n]* while");
}

TEST(FastPaths, AStackOfWeightsIsPackedByLayer) {
  ExpectPathAgrees(Loop(3, R"(count = f32[1200] iota(), iota_dimension=0
    stack = f32[3,20,20] reshape(floor(multiply(sine(count), f32[1200] broadcast(f32[] constant(3)))))
    layer = dynamic-slice(stack, i, s32[] constant(0), s32[] constant(0)), dynamic_slice_sizes={1,20,20}
    next = dot(x, f32[20,20] reshape(layer)), lhs_contracting_dims={1}, rhs_contracting_dims={0})"),
                   "f32.3,1,2,20,16. constant");
}

TEST(FastPaths, ARegionHoldsBranches) {
  const std::string branches = R"(
    flip { y = f32[8,20] parameter(0)  ROOT r = reverse(y), dimensions={0,1} }
    grow { y = f32[8,20] parameter(0)  ROOT r = add(y, f32[8,20] broadcast(f32[] constant(1))) }
    keep { ROOT y = f32[8,20] parameter(0) })";
  const std::string loop =
      branches + Loop(2051, R"(choice = subtract(remainder(i, s32[] constant(5)), s32[] constant(1))
    next = conditional(choice, x, x, x), branch_computations={flip, grow, keep})");
  ExpectPathAgrees(loop, "while");
  EXPECT_LT(TasksOfSteps(loop).size(), 100);
}

TEST(FastPaths, ARegionHoldsLoopsOfAnyNumberOfTrips) {
  const std::string inner = R"(
    left { s = (s32[], f32[8,20]) parameter(0)  n = get-tuple-element(s), index=0
      ROOT r = compare(n, s32[] constant(0)), direction=GT }
    shift { s = (s32[], f32[8,20]) parameter(0)  n = get-tuple-element(s), index=0  y = get-tuple-element(s), index=1
      head = slice(y), slice={[0:1], [0:20]}  tail = slice(y), slice={[1:8], [0:20]}
      moved = concatenate(tail, negate(head)), dimensions={0}
      ROOT r = tuple(subtract(n, s32[] constant(1)), moved) })";
  const std::string loop = inner + Loop(50, R"(
    shifted = while(tuple(remainder(i, s32[] constant(4)), x)), condition=left, body=shift
    y = get-tuple-element(shifted), index=1
    next = maximum(y, subtract(x, abs(y))))");
  ExpectPathAgrees(loop, "while");
  EXPECT_LT(TasksOfSteps(loop).size(), 20);
}

TEST(FastPaths, ARegionMayIndexALargeArray) {
  const std::string loop = R"(
    more { s = (s32[], f32[50000]) parameter(0)  i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant(50)), direction=LT }
    body { s = (s32[], f32[50000]) parameter(0)  i = get-tuple-element(s), index=0  x = get-tuple-element(s), index=1
      j = remainder(divide(multiply(i, s32[] constant(7919)), s32[] constant(3)), s32[] constant(50000))
      a = dynamic-slice(x, i), dynamic_slice_sizes={1}  b = dynamic-slice(x, j), dynamic_slice_sizes={1}
      ROOT r = tuple(add(i, s32[] constant(1)), dynamic-update-slice(dynamic-update-slice(x, b, i), a, j)) }
    ENTRY e { x = f32[50000] parameter(0)
      ROOT r = while(tuple(s32[] constant(0), x)), condition=more, body=body })";
  ExpectPathAgrees(loop, "kRow");
  EXPECT_LT(TasksOfSteps(loop).size(), 20);
}

TEST(FastPaths, RuntimeWeightsArePackedInTheOrderTheyAreStored) {
  ExpectPathAgrees(R"(ENTRY e { x = f32[1,5,6,500] parameter(0)  k = f32[70,500,3,3] parameter(1)
    ROOT r = convolution(x, k), window={size=3x3 pad=1_1x1_1 rhs_reversal=1x0}, dim_labels=b01f_oi01->b01f })",
                   "kContraction");
}

TEST(FastPaths, UnrolledRowsOfARegionStayInTheirScratch) {
  ExpectPathAgrees(R"(
    sum64 { a = f64[] parameter(0)  b = f64[] parameter(1)  ROOT r = add(a, b) }
    more { s = (s32[], f64[4,1000]) parameter(0)  i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant(20)), direction=LT }
    body { s = (s32[], f64[4,1000]) parameter(0)  i = get-tuple-element(s), index=0  x = get-tuple-element(s), index=1
      weights = sqrt(abs(x))
      total = reduce(weights, f64[] constant(0)), dimensions={1}, to_apply=sum64
      totals = f64[4,1000] broadcast(total), dimensions={0}
      ROOT r = tuple(add(i, s32[] constant(1)), divide(weights, totals)) }
    ENTRY e { x = f64[4,1000] parameter(0)
      ROOT r = while(tuple(s32[] constant(0), x)), condition=more, body=body })",
                   "rows=4");
}

TEST(FastPaths, SmallIntegersMultiplyExactlyAsFloats) {
  ExpectPathAgrees(R"(ENTRY e {
    x = s8[5,1024] broadcast(s8[] constant(-128))  a = s8[5,1024] parameter(0)
    w = s8[1024,24] broadcast(s8[] constant(-128))  b = s8[1024,24] parameter(1)
    ROOT r = s32[5,24] dot(subtract(x, a), add(w, b)), lhs_contracting_dims={1}, rhs_contracting_dims={0} })",
                   "f32.5,24. dot");
}

}  // namespace
}  // namespace kiln
