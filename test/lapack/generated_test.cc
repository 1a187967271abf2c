// Generated algorithms give what the library gives, in each layout: one panel, several, shared
// among threads, and side by side in lanes. Vectors, whose signs are free, must rebuild the input.
#include "kiln/builder.h"
#include "kiln/compiler.h"
#include "lapack/harness.h"

namespace kiln::test {
namespace {

struct Size {
  int64_t batch, rows, columns;
  const char* cpu;
};

class GeneratedTest : public LapackTest {
 protected:
  using Item = std::vector<Operand>;
  using Results = std::vector<Matrix>;

  // Each type takes half of them, to save time.
  static std::vector<Size> Sizes() {
    if (is_complex() == is_double())
      return {{1, 1, 1, "native"},
              {19, 11, 9, "native"},
              {1, 150, 139, "native"},
              {2, 21, 70, "generic"},
              {1, 45, 7, "native"}};
    return {{1, 13, 10, "native"},
            {5, 9, 12, "generic"},
            {9, 70, 45, "native"},
            {1, 100, 131, "generic"}};
  }

  // The results for each item, which are in LAPACK's layout. Only those `read` are taken.
  static std::vector<Results> Generate(const char* routine, const std::string& keys,
                                       const std::vector<Item>& items,
                                       const std::vector<Shape>& results,
                                       const char* cpu = "native", Dims read = {},
                                       int threads = 3) {
    const auto batched = [&](const Shape& item) {
      return Shape(item.type(), Join(Dims{std::ssize(items)}, item.dims()));
    };
    if (read.empty()) read = Sequence(0, std::ssize(results));
    HloModule module("module");
    Builder b(module, "main");
    Ops operands, taken;
    std::vector<Buffer> buffers;
    for (size_t i = 0; i < items[0].size(); ++i) {
      const Shape& shape = items[0][i].first;
      operands.push_back(b.Parameter(batched(shape)));
      Buffer& buffer = buffers.emplace_back(batched(shape).byte_size());
      int64_t at = 0;
      for (const Item& item : items) {
        for (Complex value : item[i].second.values) buffer.Set(shape.type(), at++, value);
      }
    }
    std::vector<Shape> shapes(results.size());
    std::ranges::transform(results, shapes.begin(), batched);
    Op call = b.Make(Opcode::kCustomCall, Shape::Tuple(shapes), operands, AttrsOf(routine, keys));
    for (int64_t i : read) {
      taken.push_back(b.GetTupleElement(call, i));
      buffers.emplace_back(shapes[i].byte_size());
    }
    module.set_entry(b.Build(b.Tuple(taken)).value());
    std::vector<void*> pointers(buffers.size());
    std::ranges::transform(buffers, pointers.begin(), &Buffer::data);
    const std::span<void* const> all = pointers;
    const auto executable = Executable::Compile(module, {.cpu = cpu}, {.threads = threads}).value();
    EXPECT_EQ(executable->RunOnBuffers(all.first(operands.size()), all.last(read.size())),
              absl::OkStatus());
    std::vector<Results> given(items.size());
    for (size_t i = 0; i < read.size(); ++i) {
      Buffer& buffer = buffers[operands.size() + i];
      EXPECT_TRUE(buffer.GuardIsIntact());
      for (size_t item = 0; item < items.size(); ++item)
        given[item].push_back(buffer.MatrixAt(results[read[i]], item));
    }
    return given;
  }

  // Returns the library's results for the last item.
  Results ExpectAsLibrary(const char* routine, const std::string& keys, const Size& size,
                          const std::function<Item()>& make, const std::vector<Shape>& results) {
    SCOPED_TRACE(Concat(routine, " ", keys, size.batch, " x ", size.rows, " x ", size.columns));
    std::vector<Item> items(size.batch);
    std::ranges::generate(items, make);
    const std::vector<Results> got = Generate(routine, keys, items, results, size.cpu);
    Results want;
    for (int64_t item = 0; item < size.batch; ++item) {
      want = Call(routine, keys, items[item], results);
      for (size_t i = 0; i < want.size(); ++i) {
        if (results[i].type() == kS32) {
          EXPECT_EQ(got[item][i].values, want[i].values) << "result " << i;
        } else {
          EXPECT_TRUE(Near(got[item][i], want[i], std::max(size.rows, size.columns)))
              << "result " << i;
        }
      }
    }
    return want;
  }

  // Either triangle is well conditioned, and stands for a positive definite matrix.
  Matrix Dominant(int64_t n) {
    Matrix a = (0.5 / n) * Random(n, n);
    for (int64_t i = 0; i < n; ++i) a.at(i, i) = 2 + i % 3;
    return a;
  }

  // A random matrix, then those on which iterations stall or squares leave the range.
  Matrix Awkward(int64_t kind, int64_t m, int64_t n) {
    const Matrix a = Random(m, n);
    const auto graded = [&](double step) {
      return Matrix(m, n, [&](int64_t i, int64_t j) {
        return a(i, j) * std::pow(step, static_cast<double>(i + j) / (m + n));
      });
    };
    const double huge = is_double() ? 1e150 : 1e30;
    const Matrix kinds[] = {a,
                            Random(m, 1) * Random(1, n),
                            huge * a,
                            0.0 * a,
                            graded(1e-20),
                            graded(1e20),
                            (1 / huge) * a,
                            Upper(Lower(a, 1), 1),
                            Identity(m, n)};
    return kinds[kind % std::size(kinds)];
  }

  // Products with a random vector stand for those of whole matrices.
  void ExpectOrthonormal(const Matrix& q) {
    const Matrix x = Random(q.columns, 1);
    EXPECT_TRUE(Near(Adjoint(q) * (q * x), x, q.rows));
  }
};

TEST_P(GeneratedTest, Cholesky) {
  char uplo = 'L';
  for (const Size& size : Sizes()) {
    const int64_t n = size.rows;
    uplo ^= 'L' ^ 'U';
    ExpectAsLibrary("potrf", Key("uplo", uplo), size, [&] { return Item{Pass(Dominant(n))}; },
                    {Of({n, n}), Info()});
  }
}

TEST_P(GeneratedTest, FailuresAreNumberedForEachMatrix) {
  const int64_t n = is_complex() ? 12 : 140;
  std::vector<Item> items(3, {Pass(Identity(n))});
  items[1][0].second.at(n - 3, n - 3) = items[1][0].second.at(n - 1, n - 1) = 0;
  items[2][0].second.at(1, 1) = 0;
  const auto cholesky = Generate("potrf", Key("uplo", 'L'), items, {Of({n, n}), Info()});
  const auto lu = Generate("getrf", "", items, {Of({n, n}), Shape(kS32, {n}), Info()});
  const double expected[] = {0, n - 2.0, 2};
  for (int item = 0; item < 3; ++item) {
    EXPECT_EQ(cholesky[item][1](0), expected[item]);
    EXPECT_EQ(lu[item][2](0), expected[item]);
    EXPECT_EQ(lu[item][0].values, items[item][0].second.values);
  }
}

// The pivots are far apart, but there is no doubt about them.
TEST_P(GeneratedTest, Lu) {
  for (const Size& size : Sizes()) {
    const int64_t m = size.rows, n = size.columns;
    const auto make = [&] {
      Matrix a = Random(m, n);
      const auto start = static_cast<int64_t>(std::abs(a(0).real()) * m);
      for (int64_t j = 0; j < std::min(m, n); ++j) a.at((start + 17 * j) % m, j) += 2.0 * m;
      return Item{Pass(a)};
    };
    ExpectAsLibrary("getrf", "", size, make, {Of({m, n}), Shape(kS32, {std::min(m, n)}), Info()});
  }
}

TEST_P(GeneratedTest, TriangularSolve) {
  constexpr const char* kForms[] = {"LLNN", "LUTU", "LLCN", "RUNU", "RLTN", "RUCN", "LUNN"};
  size_t turn = 4 * is_complex() + 2 * is_double();
  for (const Size& size : Sizes()) {
    const char* form = kForms[turn++ % std::size(kForms)];
    const int64_t m = size.rows, n = size.columns;
    ExpectAsLibrary("trsm",
                    Key("side", form[0]) + Key("uplo", form[1]) + Key("trans_x", form[2]) +
                        Key("diag", form[3]),
                    size,
                    [&] {
                      return Item{Pass(OnlyTriangle(Dominant(form[0] == 'L' ? m : n), form[1])),
                                  Pass(Random(m, n))};
                    },
                    {Of({m, n})});
  }
}

TEST_P(GeneratedTest, QrAndItsProduct) {
  for (const Size& size : Sizes()) {
    const int64_t m = size.rows, n = size.columns, k = std::min(m, n);
    const double scale = size.batch % 2 == 0 ? 1e30 : size.batch > 1 ? 1e-30 : 1;
    const auto make = [&] { return Item{Pass(scale * (Random(m, n) + m * Identity(m, n)))}; };
    const Results r = ExpectAsLibrary("geqrf", "", size, make, {Of({m, n}), Of({k})});
    const Matrix square(m, m, [&](int64_t i, int64_t j) { return j < n ? r[0](i, j) : 7; });
    ExpectAsLibrary(is_complex() ? "ungqr" : "orgqr", "", size,
                    [&] { return Item{Pass(square), PassVector(r[1])}; }, {Of({m, m})});
  }
}

TEST_P(GeneratedTest, ProductWithReflectors) {
  const int64_t m = 75, k = 70;
  const Results r = Call("geqrf", "", {Pass(Random(m, k))}, {Of({m, k}), Of({k})});
  for (const bool left : {true, false}) {
    const Matrix c = left ? Random(m, 40) : Random(3, m);
    ExpectAsLibrary(
        is_complex() ? "unmqr" : "ormqr",
        Concat("left = ", int{left}, ", transpose = ", int{is_double()}), {2, m, k, "native"},
        [&] { return Item{Pass(r[0]), PassVector(r[1]), Pass(c)}; }, {Of({c.rows, c.columns})});
  }
}

TEST_P(GeneratedTest, TridiagonalSolve) {
  for (const Size& size : Sizes()) {
    const int64_t n = std::min<int64_t>(size.rows, 12), count = size.columns;
    const auto band = [&](double even, double odd) {
      const Matrix means(n, 1, [&](int64_t i, int64_t) { return i % 2 == 0 ? even : odd; });
      return PassVector(means + Random(n, 1));
    };
    ExpectAsLibrary(
        "gtsv", "", size,
        [&] { return Item{band(0, 9), band(4, 4), band(-2, 0), Pass(Random(n, count))}; },
        {Of({n}), Of({n}), Of({n}), Of({n, count}), Info()});
  }
}

TEST_P(GeneratedTest, Eigenvalues) {
  const char* syevd = is_complex() ? "heevd" : "syevd";
  std::vector<Size> sizes = Sizes();
  if (is_complex() != is_double())
    sizes.back() = {2, 200, 200, "native"};  // Too large for rotations.
  for (const Size& size : sizes) {
    const int64_t n = size.rows;
    const char uplo = size.rows < size.columns ? 'U' : 'L';
    const std::string keys = Key("mode", 'V') + Key("uplo", uplo);
    const std::vector<Shape> results = {Of({n, n}), Reals(n), Info()};
    std::vector<Matrix> whole;
    std::vector<Item> items;
    for (int64_t item = 0; item < size.batch; ++item) {
      const Matrix a = Awkward(item, n, n);
      items.push_back({Pass(OnlyTriangle(whole.emplace_back(a + Adjoint(a)), uplo))});
    }
    const auto both = Generate(syevd, keys, items, results, size.cpu);
    const auto values = Generate(syevd, keys, items, results, size.cpu, {1});
    for (int64_t item = 0; item < size.batch; ++item) {
      SCOPED_TRACE(Concat(n, " rows, item ", item));
      const Results& r = both[item];
      const Matrix want = Call(syevd, keys, items[item], results)[1], x = Random(n, 1);
      EXPECT_TRUE(Near(r[1], want));
      EXPECT_TRUE(Near(values[item][0], want));
      EXPECT_TRUE(Near(r[0] * (Diagonal(r[1], n, n) * x), whole[item] * (r[0] * x)));
      ExpectOrthonormal(r[0]);
      EXPECT_EQ(r[2](0), 0.0);
    }
  }
}

TEST_P(GeneratedTest, SingularValues) {
  std::vector<Size> sizes = Sizes();
  if (is_complex() != is_double())
    sizes.back() = {2, 195, 260, "native"};  // The library takes its R.
  else
    sizes.back() = {2, 140, 5, "native"};  // Its left vectors come from a QR.

  for (const Size& size : sizes) {
    const int64_t m = size.rows, n = size.columns, k = std::min(m, n);
    const bool is_full = size.batch > 1;
    const int64_t p = is_full ? m : k, q = is_full ? n : k;
    const std::string keys = Key("mode", is_full ? 'A' : 'S');
    const std::vector<Shape> results = {Of({m, n}), Reals(k), Of({m, p}), Of({q, n}), Info()};
    std::vector<Item> items;
    for (int64_t item = 0; item < size.batch; ++item) items.push_back({Pass(Awkward(item, m, n))});
    const auto got = Generate("gesdd", keys, items, results, size.cpu);
    const auto values = Generate("gesdd", keys, items, results, size.cpu, {1});
    for (int64_t item = 0; item < size.batch; ++item) {
      SCOPED_TRACE(Concat(m, " x ", n, ", item ", item));
      const Results& r = got[item];
      const Matrix x = Random(n, 1);
      const Matrix want = Call("gesvd", Key("mode", 'N'), items[item], results)[1];
      EXPECT_TRUE(Near(r[1], want, std::max(m, n)));
      EXPECT_TRUE(Near(values[item][0], want, std::max(m, n)));
      EXPECT_TRUE(Near(r[2] * (Diagonal(r[1], p, q) * (r[3] * x)), items[item][0].second * x,
                       std::max(m, n)));
      ExpectOrthonormal(r[2]);
      ExpectOrthonormal(Adjoint(r[3]));
      EXPECT_EQ(r[4](0), 0.0);
    }
  }
}

TEST_P(GeneratedTest, IterationsAnswerInfinityWithNanAndSpareTheRest) {
  const int64_t n = is_double() ? 4 : 70;
  std::vector<Item> items(3, {Pass(2.0 * Identity(n))});
  items[0][0].second.at(2, 1) = std::numeric_limits<double>::infinity();
  items[2][0].second.at(3, 3) = std::nan("");
  for (const auto& r :
       {Generate(is_complex() ? "heevd" : "syevd", Key("mode", 'N') + Key("uplo", 'L'), items,
                 {Of({n, n}), Reals(n), Info()}, "native", {1, 2}),
        Generate("gesdd", Key("mode", 'S'), items,
                 {Of({n, n}), Reals(n), Of({n, n}), Of({n, n}), Info()}, "native", {1, 4})}) {
    for (int item = 0; item < 3; ++item) {
      for (Complex value : r[item][0].values)
        EXPECT_TRUE(item == 1 ? value == 2.0 : std::isnan(value.real())) << item;
      EXPECT_EQ(r[item][1](0), item == 1 ? 0.0 : -1.0);
    }
  }
}

TEST_P(GeneratedTest, HloOpsAgreeWithTheInterpreter) {
  const int64_t n = is_double() ? 37 : 12;
  const Shape shape = Of({n, n});
  const auto module =
      ParseModule(Concat("HloModule m ENTRY e { a = ", shape.ToString(), R"( parameter(0)
    l = cholesky(a), lower=true
    x = triangular-solve(a, l), left_side=true, transpose_a=ADJOINT
    ROOT r = tuple(cholesky(a), l, x, cholesky(negate(a))) })"))
          .value();
  const Matrix a = Dominant(n);
  Buffer buffer(shape.byte_size());
  for (int64_t i = 0; i < n * n; ++i) buffer.Set(type(), i, a.values[i]);
  const std::vector<Literal> arguments = {Literal::CopyOf(shape, buffer.data())};
  const auto got = Executable::Compile(*module).value()->Run(arguments).value();
  const auto want = Executable::Interpret(*module).value()->Run(arguments).value();
  const auto matrix = [&](const Literal& literal) {
    std::memcpy(buffer.data(), literal.bytes().data(), shape.byte_size());
    return buffer.MatrixAt(shape, 0);
  };
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(Near(matrix(got[i]), matrix(want[i]))) << i;
  for (Complex value : matrix(got[3]).values) EXPECT_TRUE(std::isnan(value.real()));
}

TEST_P(GeneratedTest, ThreadsShareABatchThatTheLibraryTakes) {
  const int64_t n = 20;
  const std::string keys = Concat("high = ", n, " : i32, low = 1 : i32");
  ExpectAsLibrary("gehrd", keys, {37, n, n, "native"}, [&] { return Item{Pass(Random(n, n))}; },
                  {Of({n, n}), Of({n - 1}), Info()});
}

TEST_P(GeneratedTest, ThreadsChangeNoBit) {
  const int64_t n = 200;
  const std::vector<Item> items = {{Pass(Random(n, n))}};
  const auto run = [&](int threads) {
    if (is_complex())
      return Generate("geqrf", "", items, {Of({n, n}), Of({n})}, "native", {0}, threads);
    return Generate("syevd", Key("mode", 'N') + Key("uplo", 'L'), items,
                    {Of({n, n}), Reals(n), Info()}, "native", {1}, threads);
  };
  EXPECT_EQ(run(1)[0][0].values, run(4)[0][0].values);
}

INSTANTIATE_TEST_SUITE_P(, GeneratedTest,
                         testing::Values(ElementType::kF32, ElementType::kF64, ElementType::kC64,
                                         ElementType::kC128),
                         [](const auto& test) { return std::string(Name(test.param)); });

}  // namespace
}  // namespace kiln::test
