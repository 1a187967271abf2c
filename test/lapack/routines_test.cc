// Each routine's results must rebuild its input, in all four types.
#include <thread>

#include "lapack/harness.h"

// LAPACK reports a bad argument here.
extern "C" void xerbla_(const char* name, const int32_t* position, size_t length) {
  ADD_FAILURE() << std::string(name, std::min<size_t>(length, 6)) << " refused argument "
                << *position;
}

namespace kiln::test {
namespace {

constexpr int64_t kOrders[] = {0, 1, 2, 7, 34};
// The SVD has other paths for a matrix with one side much longer than the other.
constexpr std::pair<int64_t, int64_t> kSizes[] = {{0, 0}, {0, 3},   {3, 0},   {1, 1},  {5, 4},
                                                  {4, 5}, {30, 27}, {27, 30}, {40, 6}, {6, 40}};

TEST_P(LapackTest, Potrf) {
  for (int64_t n : kOrders) {
    const Matrix b = Random(n, n), a = b * Adjoint(b) + Identity(n);
    for (char uplo : {'L', 'U'}) {
      auto r =
          Call("potrf", Key("uplo", uplo), {Pass(OnlyTriangle(a, uplo))}, {Of({n, n}), Info()});
      const Matrix l = uplo == 'L' ? Lower(r[0]) : Adjoint(Upper(r[0]));
      EXPECT_TRUE(Near(l * Adjoint(l), a));
      EXPECT_EQ(r[1](0), 0.0);
    }
  }
}

TEST_P(LapackTest, PotrfSaysWhichMinorIsNotPositive) {
  Matrix a = Identity(5);
  a.at(3, 3) = -1;
  EXPECT_EQ(Call("potrf", Key("uplo", 'L'), {Pass(a)}, {Of({5, 5}), Info()})[1](0), 4.0);
}

TEST_P(LapackTest, Getrf) {
  for (auto [m, n] : kSizes) {
    const int64_t k = std::min(m, n);
    Matrix a = Random(m, n);
    auto r = Call("getrf", "", {Pass(a)}, {Of({m, n}), Shape(kS32, {k}), Info()});
    for (int64_t i = 0; i < k; ++i) {
      const auto pivot = static_cast<int64_t>(r[1](i).real()) - 1;
      for (int64_t j = 0; j < n; ++j) std::swap(a.at(i, j), a.at(pivot, j));
    }
    const Matrix l = Lower(r[0], -1) * Identity(n, k) + Identity(m, k);
    EXPECT_TRUE(Near(l * (Identity(k, m) * Upper(r[0])), a));
    EXPECT_EQ(r[2](0), 0.0);
  }
}

TEST_P(LapackTest, Trsm) {
  for (const char* form : {"LLNN", "LUTU", "LLCN", "RUNU", "RLTN", "RUCN"}) {
    const char side = form[0], uplo = form[1], trans = form[2], diag = form[3];
    const int64_t k = side == 'L' ? 5 : 3;
    const Matrix a = 0.25 * Random(k, k) + 2.0 * Identity(k), b = Random(5, 3);
    auto r = Call("trsm",
                  Key("side", side) + Key("uplo", uplo) + Key("trans_x", trans) + Key("diag", diag),
                  {Pass(OnlyTriangle(a, uplo)), Pass(b)}, {Of({5, 3})});
    Matrix t = uplo == 'L' ? Lower(a) : Upper(a);
    for (int64_t i = 0; diag == 'U' && i < k; ++i) t.at(i, i) = 1;
    if (trans != 'N') t = trans == 'T' ? Transposed(t) : Adjoint(t);
    EXPECT_TRUE(Near(side == 'L' ? t * r[0] : r[0] * t, b)) << form;
  }
}

TEST_P(LapackTest, GeqrfOrgqrAndOrmqr) {
  const char* ormqr = is_complex() ? "unmqr" : "ormqr";
  for (auto [m, n] : kSizes) {
    const int64_t k = std::min(m, n);
    const Matrix a = Random(m, n);
    auto r = Call("geqrf", "", {Pass(a)}, {Of({m, n}), Of({k})});
    const Matrix q = Reflectors(r[0], r[1]);
    EXPECT_TRUE(Near(q * Upper(r[0]), a));

    const Operand tau = PassVector(r[1]);
    auto thin = Call(is_complex() ? "ungqr" : "orgqr", "", {Pass(r[0] * Identity(n, k)), tau},
                     {Of({m, k})});
    EXPECT_TRUE(Near(thin[0], q * Identity(m, k)));

    const Matrix c = Random(m, 3), d = Random(3, m);
    auto qc =
        Call(ormqr, "left = true, transpose = false", {Pass(r[0]), tau, Pass(c)}, {Of({m, 3})});
    EXPECT_TRUE(Near(qc[0], q * c));
    auto dq =
        Call(ormqr, "left = false, transpose = true", {Pass(r[0]), tau, Pass(d)}, {Of({3, m})});
    EXPECT_TRUE(Near(dq[0], d * Adjoint(q)));
  }
}

TEST_P(LapackTest, Geqp3) {
  for (auto [m, n] : kSizes) {
    const Matrix a = Random(m, n);
    const Shape pivots(kS32, {n});
    auto r = Call("geqp3", "", {Pass(a), {pivots, 0.0 * Identity(n, 1)}},
                  {Of({m, n}), pivots, Of({std::min(m, n)})});
    const Matrix permuted(
        m, n, [&](int64_t i, int64_t j) { return a(i, static_cast<int64_t>(r[1](j).real()) - 1); });
    EXPECT_TRUE(Near(Reflectors(r[0], r[2]) * Upper(r[0]), permuted));
  }
}

TEST_P(LapackTest, Syevd) {
  const char* syevd = is_complex() ? "heevd" : "syevd";
  for (int64_t n : kOrders) {
    const Matrix b = Random(n, n), a = b + Adjoint(b);
    const std::vector<Shape> results = {Of({n, n}), Reals(n), Info()};
    auto r =
        Call(syevd, Key("mode", 'V') + Key("uplo", 'L'), {Pass(OnlyTriangle(a, 'L'))}, results);
    EXPECT_TRUE(Near(r[0] * Diagonal(r[1], n, n) * Adjoint(r[0]), a));
    EXPECT_EQ(r[2](0), 0.0);
    auto values =
        Call(syevd, Key("mode", 'N') + Key("uplo", 'U'), {Pass(OnlyTriangle(a, 'U'))}, results);
    EXPECT_TRUE(Near(values[1], r[1]));
  }
}

TEST_P(LapackTest, GesddAndGesvd) {
  for (const char* routine : {"gesdd", "gesvd"}) {
    for (auto [m, n] : kSizes) {
      const Matrix a = Random(m, n);
      const int64_t k = std::min(m, n);
      for (char mode : {'A', 'S'}) {
        const int64_t p = mode == 'A' ? m : k, q = mode == 'A' ? n : k;
        const std::vector<Shape> results = {Of({m, n}), Reals(k), Of({m, p}), Of({q, n}), Info()};
        auto r = Call(routine, Key("mode", mode), {Pass(a)}, results);
        EXPECT_TRUE(Near(r[2] * Diagonal(r[1], p, q) * r[3], a)) << routine;
        EXPECT_EQ(r[4](0), 0.0);
        auto values = Call(routine, Key("mode", 'N'), {Pass(a)}, results);
        EXPECT_TRUE(Near(values[1], r[1])) << routine;
        EXPECT_EQ(Norm(values[2]), 0);
      }
    }
  }
}

TEST_P(LapackTest, Geev) {
  for (int64_t n : kOrders) {
    const Matrix a = Random(n, n);
    const Shape vectors(is_double() ? kC128 : kC64, {n, n});
    std::vector<Shape> results = {Of({n}), vectors, vectors, Info()};
    if (!is_complex()) results.insert(results.begin(), Of({n}));
    auto r = Call("geev", Key("compute_left", 'V') + Key("compute_right", 'V'), {Pass(a)}, results);
    const Matrix w = Diagonal(is_complex() ? r[0] : r[0] + Complex(0, 1) * r[1], n, n);
    const Matrix left = Adjoint(r.end()[-3]), right = r.end()[-2];
    EXPECT_TRUE(Near(right * w, a * right));
    EXPECT_TRUE(Near(w * left, left * a));
    EXPECT_NEAR(Norm(left), std::sqrt(n), 1e-4);
    EXPECT_NEAR(Norm(right), std::sqrt(n), 1e-4);
    EXPECT_EQ(r.back()(0), 0.0);
  }
}

TEST_P(LapackTest, Gees) {
  for (int64_t n : kOrders) {
    const Matrix a = Random(n, n);
    std::vector<Shape> results = {Of({n, n}), Of({n, n}), Of({n}), Info(), Info()};
    if (!is_complex()) results.insert(results.begin() + 2, Of({n}));
    auto r = Call("gees", Key("mode", 'V') + Key("sort", 'N'), {Pass(a)}, results);
    EXPECT_TRUE(Near(r[1] * Upper(r[0], is_complex() ? 0 : -1) * Adjoint(r[1]), a));
    EXPECT_TRUE(Near(Diagonal(r[2], n, n), Lower(Upper(r[0]))));
    EXPECT_EQ(r.back()(0), 0.0);
  }
}

TEST_P(LapackTest, Gehrd) {
  for (int64_t n : kOrders) {
    const Matrix a = Random(n, n);
    auto r = Call("gehrd", Concat("high = ", n, " : i32, low = 1 : i32"), {Pass(a)},
                  {Of({n, n}), Of({std::max<int64_t>(n - 1, 0)}), Info()});
    const Matrix q = Reflectors(r[0], r[1], 1);
    EXPECT_TRUE(Near(q * Upper(r[0], -1) * Adjoint(q), a));
    EXPECT_EQ(r[2](0), 0.0);
  }
}

TEST_P(LapackTest, Sytrd) {
  for (int64_t n : kOrders) {
    const Matrix b = Random(n, n), a = b + Adjoint(b);
    const int64_t k = std::max<int64_t>(n - 1, 0);
    auto r = Call(is_complex() ? "hetrd" : "sytrd", Key("uplo", 'L'), {Pass(OnlyTriangle(a, 'L'))},
                  {Of({n, n}), Reals(n), Reals(k), Of({k}), Info()});
    const Matrix t = Diagonal(r[1], n, n) + Diagonal(r[2], n, n, 1) + Diagonal(r[2], n, n, -1);
    const Matrix q = Reflectors(r[0], r[3], 1);
    EXPECT_TRUE(Near(q * t * Adjoint(q), a));
    EXPECT_EQ(r[4](0), 0.0);
  }
}

TEST_P(LapackTest, Gtsv) {
  for (auto [n, nrhs] : kSizes) {
    const Matrix dl = Random(n, 1), du = Random(n, 1), b = Random(n, nrhs);
    const Matrix d(n, 1, [](int64_t i, int64_t) { return 4.0 + i % 3; });
    auto r = Call("gtsv", "", {PassVector(dl), PassVector(d), PassVector(du), Pass(b)},
                  {Of({n}), Of({n}), Of({n}), Of({n, nrhs}), Info()});
    const Matrix a(n, n, [&](int64_t i, int64_t j) {
      return j == i - 1 ? dl(i) : j == i ? d(i) : j == i + 1 ? du(i) : 0;
    });
    EXPECT_TRUE(Near(a * r[3], b));
    EXPECT_EQ(r[4](0), 0.0);
  }
}

TEST_P(LapackTest, IterativeRoutinesAnswerInfinityWithNan) {
  Matrix a = Random(4, 4);
  a.at(2, 1) = std::numeric_limits<double>::infinity();
  auto r = Call("gesvd", Key("mode", 'S'), {Pass(a)},
                {Of({4, 4}), Reals(4), Of({4, 4}), Of({4, 4}), Info()});
  for (Complex value : r[1].values) EXPECT_TRUE(std::isnan(value.real()));
  EXPECT_EQ(r[4](0), -1.0);
}

INSTANTIATE_TEST_SUITE_P(, LapackTest,
                         testing::Values(ElementType::kF32, ElementType::kF64, ElementType::kC64,
                                         ElementType::kC128),
                         [](const auto& test) { return std::string(Name(test.param)); });

TEST(LapackThreadsTest, ConcurrentCallsGiveTheSameBits) {
  constexpr int64_t n = 100;
  const Shape matrix(ElementType::kF64, {n, n});
  const cpu::LapackPlan plan =
      Plan({.target = "lapack_dgetrf_ffi"}, {matrix},
           {matrix, Shape(ElementType::kS32, {n}), Shape(ElementType::kS32, {})})
          .value();
  auto factor = [&](int seed) {
    std::vector<double> a(n * n);
    std::generate(a.begin(), a.end(), std::minstd_rand(seed));
    int32_t pivots[n], info = 0;
    void* const buffers[] = {a.data(), a.data(), pivots, &info};
    const kiln_custom_call_frame frame = {buffers, &plan.call};
    kiln_lapack(&frame);
    return a;
  };
  std::vector<std::jthread> threads;
  for (int seed = 1; seed <= 4; ++seed) {
    threads.emplace_back([&, seed, alone = factor(seed)] {
      for (int i = 0; i < 50; ++i) ASSERT_TRUE(factor(seed) == alone);
    });
  }
}

}  // namespace
}  // namespace kiln::test
