// Plans one LAPACK custom call and runs it, with no compiler in between.
#ifndef KILN_TEST_LAPACK_HARNESS_H_
#define KILN_TEST_LAPACK_HARNESS_H_

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "cpu/calls/lapack.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/computation.h"
#include "lapack/matrix.h"

namespace kiln::test {

inline absl::StatusOr<cpu::LapackPlan> Plan(const CustomCallAttrs& attrs,
                                            const std::vector<Shape>& operands,
                                            const std::vector<Shape>& results) {
  HloModule module("module");
  HloComputation* main = module.AddComputation("main");
  for (const Shape& shape : operands) main->AddParameter(shape);
  return cpu::PlanLapackCall(
      *main->Add(Opcode::kCustomCall, Shape::Tuple(results), main->parameters(), attrs));
}

// Bytes that start as NaN in every float type, and notice a write past their end.
class Buffer {
 public:
  explicit Buffer(int64_t size) : bytes_(size + kGuard, kPoison) {}
  bool operator==(const Buffer&) const = default;
  void* data() { return bytes_.data(); }
  bool GuardIsIntact() const {
    return std::count(bytes_.end() - kGuard, bytes_.end(), kPoison) == kGuard;
  }

  void Set(ElementType type, int64_t i, Complex value) {
    Visit(type, i, [&]<typename T>(T& element) {
      if constexpr (std::is_arithmetic_v<T>) {
        element = static_cast<T>(value.real());
      } else {
        element = T(value);
      }
    });
  }
  Complex Get(ElementType type, int64_t i) {
    Complex value;
    Visit(type, i, [&](auto& element) { value = Complex(element); });
    return value;
  }

  // One item of a batch, of this shape.
  Matrix MatrixAt(const Shape& shape, int64_t item) {
    const Dims dims = Join(shape.dims(), Dims{1, 1});
    return {dims[0], dims[1], [&](int64_t i, int64_t j) {
              return Get(shape.type(), item * shape.element_count() + j * dims[0] + i);
            }};
  }

 private:
  static constexpr int64_t kGuard = 256;
  static constexpr uint8_t kPoison = 0xff;

  template <typename F>
  void Visit(ElementType type, int64_t i, F f) {
    if (type == ElementType::kS32) f(static_cast<int32_t*>(data())[i]);
    if (type == ElementType::kF32) f(static_cast<float*>(data())[i]);
    if (type == ElementType::kF64) f(static_cast<double*>(data())[i]);
    if (type == ElementType::kC64) f(static_cast<std::complex<float>*>(data())[i]);
    if (type == ElementType::kC128) f(static_cast<Complex*>(data())[i]);
  }

  std::vector<uint8_t> bytes_;
};

class LapackTest : public testing::TestWithParam<ElementType> {
 protected:
  using enum ElementType;
  using Operand = std::pair<Shape, Matrix>;

  static ElementType type() { return GetParam(); }
  static bool is_complex() { return IsComplex(type()); }
  static bool is_double() { return type() == kF64 || type() == kC128; }
  static ElementType real_type() { return is_double() ? kF64 : kF32; }
  static Shape Of(const Dims& dims) { return {type(), dims}; }
  static Shape Reals(int64_t n) { return {real_type(), {n}}; }
  static Shape Info() { return {kS32, {}}; }
  static Operand Pass(const Matrix& a) { return {Of({a.rows, a.columns}), a}; }
  static Operand PassVector(const Matrix& v) { return {Of({v.rows}), v}; }
  static std::string Key(const char* key, char letter) {
    return Concat(key, " = ", int{letter}, " : ui8, ");
  }

  static CustomCallAttrs AttrsOf(const char* routine, const std::string& keys) {
    const std::string prefix(1, "sdcz"[2 * is_complex() + is_double()]);
    return {.target = Concat("lapack_", prefix, routine, "_ffi"),
            .backend_config = Concat("{", keys, "}")};
  }

  Matrix Random(int64_t rows, int64_t columns) {
    auto next = [&] { return static_cast<double>(random_() % 2049) / 1024 - 1; };
    return {rows, columns,
            [&](int64_t, int64_t) { return Complex{next(), is_complex() ? next() : 0}; }};
  }

  // A backward-stable algorithm errs by a small multiple of the order times the precision.
  static testing::AssertionResult Near(const Matrix& got, const Matrix& want, int64_t order = 0) {
    const double epsilon = is_double() ? 0x1p-52 : 0x1p-23;
    const double bound = 8 * std::max({want.rows, want.columns, order}) * epsilon * Norm(want);
    const double error = Norm(got + -1.0 * want);
    if (error <= bound) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "error " << error << " exceeds " << bound;
  }

  // The results for the second item of a batch. The first item is the same but for one element that
  // is not finite, which must do no harm.
  std::vector<Matrix> Call(const char* routine, const std::string& keys,
                           const std::vector<Operand>& operands,
                           const std::vector<Shape>& results) {
    auto batched = [](const Shape& item) { return Shape(item.type(), Join(Dims{2}, item.dims())); };
    std::vector<Shape> operand_shapes, result_shapes;
    std::vector<Buffer> buffers;
    for (const auto& [shape, matrix] : operands) {
      Buffer& buffer =
          buffers.emplace_back(operand_shapes.emplace_back(batched(shape)).byte_size());
      const int64_t count = shape.element_count();
      for (int64_t i = 0; i < 2 * count; ++i) buffer.Set(shape.type(), i, matrix.values[i % count]);
    }
    if (const int64_t count = operands[0].first.element_count(); count > 0) {
      const double bad = random_() % 2 ? std::numeric_limits<double>::infinity() : std::nan("");
      buffers[0].Set(type(), random_() % count, bad);
    }
    const std::vector<Buffer> before = buffers;
    for (const Shape& shape : results) {
      buffers.emplace_back(result_shapes.emplace_back(batched(shape)).byte_size());
    }

    Run(Plan(AttrsOf(routine, keys), operand_shapes, result_shapes).value(), buffers);
    EXPECT_TRUE(std::equal(before.begin(), before.end(), buffers.begin())) << "an operand changed";

    std::vector<Matrix> matrices;
    matrices.reserve(results.size());
    for (const Shape& shape : results)
      matrices.push_back(buffers[operands.size() + matrices.size()].MatrixAt(shape, 1));
    return matrices;
  }

 private:
  static void Run(const cpu::LapackPlan& plan, std::vector<Buffer>& buffers) {
    std::vector<void*> pointers;
    pointers.reserve(buffers.size());
    for (Buffer& buffer : buffers) pointers.push_back(buffer.data());
    Buffer scratch(plan.scratch_bytes);
    const kiln_custom_call_frame frame = {pointers.data(), &plan.call, scratch.data()};
    EXPECT_EQ(kiln_lapack(&frame), nullptr);
    EXPECT_TRUE(scratch.GuardIsIntact());
    for (const Buffer& buffer : buffers) EXPECT_TRUE(buffer.GuardIsIntact());
  }

  std::mt19937 random_{1};
};

}  // namespace kiln::test

#endif  // KILN_TEST_LAPACK_HARNESS_H_
