#include "expand/harness.h"

namespace kiln::test {
namespace {

// For well-conditioned problems in f64 whose values are near 1.
constexpr Tolerance kRounding = {1e-12, 1e-12};

// Defines `a`, which is p0 with a diagonal heavy enough to make either triangle positive definite.
std::string Dominant(const std::string& type, int n) {
  const std::string dims = Concat("[2,", n, ",", n, "]");
  return Concat("i = s32", dims, " iota(), iota_dimension=1  j = s32", dims,
                " iota(), iota_dimension=2  on = compare(i, j), direction=EQ  weight = f64", dims,
                " broadcast(f64[] constant(", 4 * n, ")), dimensions={}  heavy = ", type, dims,
                " convert(weight)  a = select(on, heavy, p0)\n");
}

TEST(Expand, Cholesky) {
  for (const std::string type : {"f64", "c128"}) {
    for (int n : {1, 2, 3, 4, 12}) {
      ExpectSameResults(Entry({Concat(type, "[2,", n, ",", n, "]")},
                              Dominant(type, n) + "lower = cholesky(a), lower=true\n" +
                                  "ROOT r = tuple(lower, cholesky(a), cholesky(negate(a)))"),
                        kRounding);
    }
  }
}

TEST(Expand, TriangularSolve) {
  constexpr const char* kOperations[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"};
  constexpr int kSizes[] = {1, 2, 3, 4, 11};
  auto flag = [](int bit) { return bit != 0 ? "true" : "false"; };
  for (int variant = 0; variant < 48; ++variant) {
    const std::string type = variant < 24 ? "f64" : "c128";
    const bool left = (variant & 1) != 0, unit = (variant & 4) != 0;
    const int n = kSizes[variant % 5];
    const std::string a = Concat(type, "[2,", n, ",", n, "]");
    ExpectSameResults(
        Entry({a, Concat(type, "[2,", left ? n : 3, ",", left ? 3 : n, "]")},
              Concat(Dominant(type, n),
                     "ROOT r = triangular-solve(divide(a, heavy), p1), left_side=", flag(left),
                     ", lower=", flag(variant & 2), ", unit_diagonal=", flag(unit),
                     ", transpose_a=", kOperations[variant / 8 % 3])),
        kRounding);
  }
}

TEST(Expand, TridiagonalSolve) {
  for (const std::string type : {"f64", "c128"}) {
    for (int n : {1, 2, 6}) {
      const std::string band = Concat(type, "[2,", n, "]"), b = Concat(type, "[2,", n, ",3]");
      ExpectSameResults(
          Entry({band, band, band, b}, "ROOT r = " + b + R"( custom-call(p0, p1, p2, p3),
                              custom_call_target="tridiagonal_solve_perturbed_ffi")"),
          kRounding);
    }
  }
}

TEST(Expand, BatchNorm) {
  ExpectSameResults(Entry({"f64[4,3,5]", "f64[3]", "f64[3]", "f64[3]", "f64[4,3,5]"}, R"(
      variance = abs(p3)
      inferred = batch-norm-inference(p0, p1, p2, p3, variance), epsilon=0.01, feature_index=1
      trained = batch-norm-training(p0, p1, p2), epsilon=0.01, feature_index=1
      gradient = batch-norm-grad(p0, p1, p2, variance, p4), epsilon=0.01, feature_index=1
      ROOT r = tuple(inferred, trained, gradient))"),
                    kRounding);
}

TEST(Expand, StochasticConvert) {
  ExpectSameResults(Entry({"f32[99]", "u32[99]"}, "ROOT r = s2[99] stochastic-convert(p0, p1)"));
}

TEST(Expand, RaggedDot) {
  ExpectSameResults(Entry({"f32[2,7,4]", "f32[3,2,4,5]", "f32[2,7,5]"}, R"(
      sizes = s32[2,3] constant({{2, 0, 4}, {1, 5, 1}})
      shared = s32[3] constant({3, 1, 2})
      rows = ragged-dot(p0, p1, sizes), lhs_batch_dims={0}, rhs_batch_dims={1},
          lhs_contracting_dims={2}, rhs_contracting_dims={2}, lhs_ragged_dims={1}, rhs_group_dims={0}
      terms = ragged-dot(p0, p2, shared), lhs_batch_dims={0}, rhs_batch_dims={0},
          lhs_contracting_dims={1}, rhs_contracting_dims={1}, lhs_ragged_dims={1}
      ROOT r = tuple(rows, terms))"));
}

TEST(Expand, ScaledDot) {
  ExpectSameResults(Entry({"f8e4m3fn[3,8]", "f8e4m3fn[8,5]", "bf16[3,2]", "bf16[]"}, R"(
      ROOT r = f32[3,5] scaled-dot(p0, p1, p2, p3), lhs_contracting_dims={1},
          rhs_contracting_dims={0})"));
}

TEST(Expand, CustomCalls) {
  ExpectSameResults(Entry({"f32[6]", "f32[4,2]"}, R"(
      starts = s32[5] constant({0, 2, 2, 3, 5})
      columns = s32[6] constant({0, 3, 1, 2, 3, 0})
      sparse = f32[4,2] custom-call(p0, starts, columns, p1),
          custom_call_target="cpu_csr_sparse_dense_ffi"
      top = (f32[2], s32[2]) custom-call(p0), custom_call_target="TopK"
      same = f32[6] custom-call(p0), custom_call_target="Sharding"
      sink = () custom-call(p0), custom_call_target="dce_sink", custom_call_has_side_effect=true
      ROOT r = tuple(sparse, top, same))"));
}

TEST(Expand, RandomBits) {
  for (const char* algorithm : {"rng_three_fry", "rng_philox"}) {
    for (const char* state : {"u64[2] constant({7, 18446744073709551614})",
                              "u64[3] constant({81985529216486895, 18446744073709551615, 5})"}) {
      for (const char* bits : {"u32[]", "u32[0]", "u8[3,5]", "u16[3,4,2]", "s32[7]", "u64[3,3]"}) {
        ExpectSameResults(
            Entry({}, Concat("state = ", state, "\nROOT r = (", std::string(state, 6), ", ", bits,
                             ") rng-bit-generator(state), algorithm=", algorithm)));
      }
    }
  }
}

}  // namespace
}  // namespace kiln::test
