// Arrays that are stored with a long dimension after their short ones.
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "cpu/paths.h"

namespace kiln {
namespace {

// A loop over points `x`, with `still` unchanged and `trail` for what each trip leaves.
std::string PointLoop(const std::string& step, const std::string& limit = "s32[] constant(3)") {
  return absl::Substitute(R"(
    body { s = $0 parameter(0)  i = get-tuple-element(s), index=0  x = get-tuple-element(s), index=1
      still = get-tuple-element(s), index=2  trail = get-tuple-element(s), index=3
      u = slice(x), slice={[0:301], [0:1]}  v = slice(x), slice={[0:301], [1:2]}
      w = slice(still), slice={[0:301], [2:3]}
      t = slice(x), slice={[0:301], [2:3]}  p = slice(still), slice={[0:301], [0:1]}
      q = slice(still), slice={[0:301], [1:2]}
      next = concatenate(multiply(v, w), subtract(u, multiply(t, p)), multiply(u, q)), dimensions={1}
      zero = s32[] constant(0)
      $1
      ROOT r = tuple(add(i, s32[] constant(1)), next, still, longer) }
    more { s = $0 parameter(0)  i = get-tuple-element(s), index=0  x = get-tuple-element(s), index=1
      top = reduce(x, f32[] constant(-inf)), dimensions={0,1}, to_apply=max
      ROOT r = compare(i, $2), direction=LT }
    ENTRY e { x = f32[301,3] parameter(0)  still = f32[301,3] parameter(1)  trail = f32[4,301,3] parameter(2)
      ROOT r = while(tuple(s32[] constant(0), x, still, trail)), condition=more, body=body })",
                          "(s32[], f32[301,3], f32[301,3], f32[4,301,3])", step, limit);
}

constexpr char kStacksPoints[] =
    "longer = dynamic-update-slice(trail, f32[1,301,3] reshape(x), i, zero, zero)";

TEST(Layouts, LoopStateIsTurnedOutsideTheLoop) {
  ExpectPathAgrees(PointLoop(kStacksPoints), "f32.3,301., f32.3,301.[^=]*while");
}

TEST(Layouts, AConditionReadsTurnedState) {
  ExpectPathAgrees(PointLoop(kStacksPoints, "add(s32[] convert(sign(top)), s32[] constant(2))"),
                   "f32.3,301., f32.3,301.[^=]*while");
}

TEST(Layouts, StateThatATileReadsStaysRowMajor) {
  ExpectPathAgrees(
      PointLoop(R"(wide = dot(still, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    part = slice(wide), slice={[0:301], [0:3]}
    longer = dynamic-update-slice(trail, f32[1,301,3] reshape(part), i, zero, zero))"),
      "f32.301,3., f32.301,3.[^=]*while");
}

TEST(Layouts, PointsThatAllPairsReadAreCopiedByCoordinate) {
  ExpectPathAgrees(R"(ENTRY e { x = f32[200,5] parameter(0)
    rows = f32[200,200,5] broadcast(x), dimensions={0,2}
    columns = f32[200,200,5] broadcast(x), dimensions={1,2}
    apart = subtract(rows, columns)
    squares = reduce(multiply(apart, apart), f32[] constant(0)), dimensions={2}, to_apply=sum
    ROOT r = tuple(squares, x) })",
                   "turned = f32.5,200.");
}

TEST(Layouts, ATableThatALoopHardlyReadsStaysAsItIs) {
  ExpectPathAgrees(R"(
    more { s = (s32[], f32[90000,3], f32[301]) parameter(0)  i = get-tuple-element(s), index=0
      ROOT r = compare(i, s32[] constant(3)), direction=LT }
    body { s = (s32[], f32[90000,3], f32[301]) parameter(0)  i = get-tuple-element(s), index=0
      table = get-tuple-element(s), index=1  total = get-tuple-element(s), index=2
      rows = dynamic-slice(table, i, s32[] constant(0)), dynamic_slice_sizes={301,3}
      sums = reduce(rows, f32[] constant(0)), dimensions={1}, to_apply=sum
      ROOT r = tuple(add(i, s32[] constant(1)), table, add(total, sums)) }
    ENTRY e { table = f32[90000,3] parameter(0)  total = f32[301] parameter(1)
      loop = while(tuple(s32[] constant(0), table, total)), condition=more, body=body
      ROOT r = get-tuple-element(loop), index=2 })",
                   "f32.90000,3., f32.301.[^=]*while");
}

TEST(Layouts, AConstantIsTurnedOnceAndForAll) {
  std::vector<std::string> filters(48);
  for (int i = 0; i < 48; ++i)
    filters[i] = absl::Substitute("{{{$0, 1, 2}, {3, -$0, 4}, {5, 6, 7}}}", i);
  ExpectPathAgrees(absl::Substitute(R"(ENTRY e { x = f32[2,9,9,48] parameter(0)
    k = f32[48,1,3,3] constant({$0})
    ROOT r = convolution(x, k), window={size=3x3}, dim_labels=b01f_oi01->b01f, feature_group_count=48 })",
                                    absl::StrJoin(filters, ", ")),
                   "f32.1,3,3,48. constant");
}

TEST(Layouts, DepthwiseWeightsGetTheirChannelsLast) {
  ExpectPathAgrees(R"(ENTRY e { x = f32[2,9,9,48] parameter(0)  k = f32[48,1,5,5] parameter(1)
    ROOT r = convolution(x, k), window={size=5x5}, dim_labels=b01f_oi01->b01f, feature_group_count=48 })",
                   "turned = f32.1,5,5,48.");
}

TEST(Layouts, StateThatIsUpdatedInPlaceTurnsWithItsUpdates) {
  ExpectPathAgrees(PointLoop(kStacksPoints), "f32.4,3,301. dynamic-update-slice");
}

TEST(Layouts, ShortRowsAreInterleavedInRegisters) {
  for (const char* type : {"f32", "u8", "s64"}) {
    for (int width : {1, 2, 3, 5, 7, 15}) {
      ExpectPathAgrees(
          absl::Substitute(R"(ENTRY e { a = $0[11003,1] parameter(0)  b = $0[11003,$1] parameter(1)
        c = $0[$1,11003] parameter(2)  turned = transpose(c), dimensions={1,0}
        joined = concatenate(add(b, turned), a), dimensions={1}
        spread = pad(b, $0[] constant(1)), padding=0_0x1_0_1
        ROOT r = tuple(multiply(joined, joined), spread) })",
                           type, width),
          "concatenate");
    }
  }
}

TEST(Layouts, SquaresThatAreNotFullAreTransposed) {
  ExpectPathAgrees(R"(ENTRY e { a = f32[5,27,35] parameter(0)  b = bf16[4,9,250] parameter(1)
    first = transpose(a), dimensions={0,2,1}  second = transpose(b), dimensions={2,1,0}
    ROOT r = tuple(first, second) })",
                   "transpose");
}

}  // namespace
}  // namespace kiln
