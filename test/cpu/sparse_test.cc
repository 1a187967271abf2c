// Sums of sparse updates, scatters that threads share, and ragged and sparse products.
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/substitute.h"
#include "cpu/against_interpreter.h"
#include "cpu/paths.h"

namespace kiln {
namespace {

constexpr char kAddRows[] =
    "update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
    "index_vector_dim=1, to_apply=sum";

// Floats whose sums round, a `zeros` share of them -0, and integers from -2 up, which often repeat.
std::vector<Literal> RoundingArguments(const std::string& text, double zeros) {
  std::mt19937_64 random(7);
  std::uniform_real_distribution<double> unit;
  std::vector<Literal> arguments;
  for (const Shape& shape : ParseModule(text).value()->parameter_shapes()) {
    Literal& array = arguments.emplace_back(shape);
    for (int64_t i = 0; i < shape.element_count(); ++i) {
      const double real = unit(random) < zeros ? -0.0 : unit(random) - 0.5;
      array.SetDouble(i, IsFloat(shape.type()) ? real : static_cast<int>(random() % 7) - 2);
    }
  }
  return arguments;
}

void ExpectSameBits(const std::string& body, const std::string& sign) {
  ExpectPathAgrees(body, sign);
  const std::string text = kCombiners + body;
  for (double zeros : {0.0, 0.8, 1.0})
    ExpectSameAsInterpreter(text, RoundingArguments(text, zeros));
}

TEST(Sparse, ASumOfWindowsKeepsItsBitsAndItsNegativeZeros) {
  for (const char* first : {"one", "add(dense, one)"}) {
    ExpectSameBits(absl::Substitute(R"(ENTRY e {
      dense = f32[64,32] parameter(0)  i = s32[] parameter(1)  j = s32[] parameter(2)
      u = f32[8,9] parameter(3)  v = f32[7,32] parameter(4)  w = f32[9,8] parameter(5)
      zero = f32[] constant(0)  zeros = f32[64,32] broadcast(zero)
      one = dynamic-update-slice(zeros, u, i, j)  two = dynamic-update-slice(zeros, v, j, i)
      three = f32[64,32] pad(w, zero), padding=1_54x2_22
      ROOT r = add(three, add($0, two)) })",
                                    first),
                   "f32.9,8. slice");
  }
}

TEST(Sparse, LookupsInALoopRoundAsWritten) {
  for (const char* next :
       {"add(x, one)", "add(add(x, one), two)", "add(x, add(add(one, two), row))"}) {
    ExpectSameBits(absl::Substitute(R"(
      more { s = $0 parameter(0)  i = get-tuple-element(s), index=0
        ROOT r = compare(i, s32[] constant(5)), direction=LT }
      body { s = $0 parameter(0)  i = get-tuple-element(s), index=0  x = get-tuple-element(s), index=1
        at = get-tuple-element(s), index=2  u = get-tuple-element(s), index=3
        zeros = f32[200,4] broadcast(f32[] constant(0))
        one = scatter(zeros, at, u), $1
        backwards = reverse(at), dimensions={0}
        two = scatter(zeros, backwards, u), $1
        top = slice(u), slice={[0:2], [0:4]}
        row = dynamic-update-slice(zeros, top, i, i)
        ROOT r = tuple(add(i, s32[] constant(1)), $2, at, u) }
      ENTRY e { at = s32[9] parameter(0)  u = f32[9,4] parameter(1)
        zeros = f32[200,4] broadcast(f32[] constant(0))
        ROOT r = while(tuple(s32[] constant(0), zeros, at, u)), condition=more, body=body })",
                                    "(s32[], f32[200,4], s32[9], f32[9,4])", kAddRows, next),
                   "f32.9,4. gather");
  }
}

TEST(Sparse, AnOpOnAnUpdatedSplatIsAppliedAroundTheUpdate) {
  ExpectSameBits(
      R"(ENTRY e { x = f32[64,32] parameter(0)  u = f32[64,1] parameter(1)  i = s32[] parameter(2)
    ROOT r = divide(x, dynamic-update-slice(f32[64,32] broadcast(f32[] constant(2)), u, i, i)) })",
      "f32.64,1. divide");
}

TEST(Sparse, AScatterIntoColumnsGoesRowByRow) {
  ExpectSameBits(
      R"(ENTRY e { x = f32[300,4,3] parameter(0)  at = s32[70,2] parameter(1)  u = f32[70,300] parameter(2)
    ROOT r = scatter(x, at, u), update_window_dims={1}, inserted_window_dims={1,2},
        scatter_dims_to_operand_dims={2,1}, index_vector_dim=1, to_apply=sum })",
      "input_batching_dims");
}

TEST(Sparse, AHistogramIsCountedInCopies) {
  ExpectSameBits(R"(count { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT r = add(a, b) }
    ENTRY e { x = s32[4] parameter(0)  at = s32[20003] parameter(1)  u = s32[20003] parameter(2)
    ROOT r = scatter(x, at, u), update_window_dims={}, inserted_window_dims={0},
        scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=count })",
                 "s32.4,4. scatter");
}

TEST(Sparse, ThreadsShareIndicesThatOnlySayTheyAreSorted) {
  ExpectSameBits(
      R"(ENTRY e { x = f32[4] parameter(0)  at = s8[9001] parameter(1)  u = f32[9001] parameter(2)
    ROOT r = scatter(x, at, u), update_window_dims={}, inserted_window_dims={0},
        scatter_dims_to_operand_dims={0}, index_vector_dim=1, indices_are_sorted=true, to_apply=sum })",
      "scatter");
}

std::string MaskedGroups(const std::string& begins, const std::string& ends) {
  return absl::Substitute(R"(ENTRY e { x = f32[50,12] parameter(0)  w = f32[4,12,20] parameter(1)
    begins = s32[4,50,12] broadcast(s32[4] constant({$0})), dimensions={0}
    ends = s32[4,50,12] broadcast(s32[4] constant({$1})), dimensions={0}
    row = s32[4,50,12] iota(), iota_dimension=1
    from = compare(begins, row), direction=LE  to = compare(row, ends), direction=LT
    rows = f32[4,50,12] broadcast(x), dimensions={1,2}
    masked = select(and(from, to), rows, f32[4,50,12] broadcast(f32[] constant(0)))
    ROOT r = dot(masked, w), lhs_contracting_dims={2,0}, rhs_contracting_dims={1,0} })",
                          begins, ends);
}

TEST(Sparse, ARaggedDotMultipliesBlocksOfRows) {
  ExpectPathAgrees(MaskedGroups("0,7,7,30", "7,7,30,47"), "f32.14,5,20. dot");
  ExpectPathAgrees(MaskedGroups("0,5,0,30", "7,9,50,47"), "f32.14,5,20. dot");
}

TEST(Sparse, TheSizesOfRaggedGroupsMayBeNegativeOrTooLarge) {
  for (const char* rows : {"9", "100"}) {
    ExpectPathAgrees(
        absl::Substitute(R"(ENTRY e { x = f32[$0,12] parameter(0)  w = f32[8,12,20] parameter(1)
      sizes = s32[8] parameter(2)  dy = f32[$0,20] parameter(3)
      y = ragged-dot(x, w, sizes), lhs_contracting_dims={1}, rhs_contracting_dims={1}, lhs_ragged_dims={0}, rhs_group_dims={0}
      dw = ragged-dot(x, dy, sizes), lhs_contracting_dims={0}, rhs_contracting_dims={0}, lhs_ragged_dims={0}
      ROOT r = tuple(y, dw) })",
                         rows),
        "f32.[0-9]+,12,20. gather");
  }
}

TEST(Sparse, GroupsMayHaveGaps) {
  ExpectPathAgrees(
      R"(ENTRY e { x = f32[50,12] parameter(0)  w = f32[4,12,20] parameter(1)  of = s32[50] parameter(2)
    owner = s32[4,50,12] broadcast(of), dimensions={1}  group = s32[4,50,12] iota(), iota_dimension=0
    is_own = compare(owner, group), direction=EQ  rows = f32[4,50,12] broadcast(x), dimensions={1,2}
    masked = select(is_own, rows, f32[4,50,12] broadcast(f32[] constant(0)))
    ROOT r = dot(masked, w), lhs_contracting_dims={2,0}, rhs_contracting_dims={1,0} })",
      "f32.14,5,20. dot");
}

TEST(Sparse, AMatrixOfNoRowsStillSpoilsAMaskedProduct) {
  const std::string text = kCombiners + MaskedGroups("0,7,7,30", "7,7,30,47");
  std::vector<Literal> arguments =
      RandomArguments(Executable::Interpret(*ParseModule(text).value()).value()->signature(), 0);
  arguments[1].SetDouble(12 * 20 + 3, std::numeric_limits<double>::infinity());
  ExpectSameAsInterpreter(text, arguments);
}

TEST(Sparse, CompressedRowsMayPointAnywhere) {
  for (const char* type : {"f32", "f64", "bf16", "s8", "c64"}) {
    for (const char* width : {"", ",3", ",70"}) {
      ExpectPathAgrees(
          absl::Substitute(R"(ENTRY e { values = $0[9] parameter(0)  starts = s32[31] parameter(1)
        columns = s64[9] parameter(2)  dense = $0[8$1] parameter(3)
        ROOT r = $0[30$1] custom-call(values, starts, columns, dense), custom_call_target="cpu_csr_sparse_dense_ffi" })",
                           type, width),
          "kind=kRoutine");
    }
  }
}

}  // namespace
}  // namespace kiln
