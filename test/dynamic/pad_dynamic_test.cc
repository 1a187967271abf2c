// The padded module, on arguments whose padding is junk, must agree with the interpreter's direct
// meaning of the original at every size.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "formats/hlo_text.h"
#include "interpreter/interpreter.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/module.h"
#include "passes/passes.h"

namespace kiln {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::string_view kCallees = R"(
  sum { a = f32[] parameter(0)  b = f32[] parameter(1)  r = add(a, b) }
  max { a = f32[] parameter(0)  b = f32[] parameter(1)  r = maximum(a, b) }
  less { a = f32[] parameter(0)  b = f32[] parameter(1)  r = compare(a, b), direction=LT }
)";

std::unique_ptr<HloModule> ModuleOf(std::string_view entry, std::string_view callees = "") {
  auto module = ParseHloText(Concat(kCallees, callees, "ENTRY main {", entry, "}"));
  EXPECT_EQ(module.status(), absl::OkStatus());
  return module.ok() ? *std::move(module) : nullptr;
}

// Copies what fits into an array of `dims`, whose other elements are `fill`.
Literal Refitted(const Literal& x, const Dims& dims, double fill) {
  Literal result(Shape(x.shape().type(), dims));
  const Dims strides = Strides(dims), x_strides = Strides(x.shape().dims());
  for (int64_t i = 0; i < Product(dims); ++i) {
    int64_t position = 0;
    bool inside = true;
    for (size_t d = 0; d < dims.size(); ++d) {
      const int64_t index = i / strides[d] % dims[d];
      inside &= index < x.shape().dim(d);
      position += index * x_strides[d];
    }
    result.SetDouble(i, inside ? x.GetDouble(position) : fill);
  }
  return result;
}

// Gives arrays of run-time size as the padded entry has them: at their bounds, then their sizes.
Leaves AtBounds(const Leaves& arrays, const std::vector<Shape>& declared, bool junk) {
  Leaves padded, sizes;
  for (size_t k = 0; k < arrays.size(); ++k) {
    const double fill = !junk ? 0 : IsFloat(declared[k].type()) ? NAN : 1;
    padded.push_back(Refitted(arrays[k], declared[k].dims(), fill));
    for (int64_t d = 0; d < declared[k].rank(); ++d) {
      if (!declared[k].is_dynamic(d)) continue;
      sizes.push_back(Literal::Scalar(ElementType::kS32, arrays[k].shape().dim(d)));
    }
  }
  return Join(padded, sizes);
}

std::vector<double> Numbers(const Literal& x) {
  std::vector<double> numbers;
  for (int64_t i = 0; i < x.shape().element_count(); ++i) numbers.push_back(x.GetDouble(i));
  return numbers;
}

// Small integers, at sizes that depend on `seed`.
Leaves Arguments(const std::vector<Shape>& declared, uint32_t seed) {
  auto next = [&](int64_t count) { return ((seed = seed * 1664525 + 1013904223) >> 16) % count; };
  Leaves arguments;
  for (const Shape& shape : declared) {
    Dims dims = shape.dims();
    for (int64_t d = 0; d < shape.rank(); ++d) {
      if (shape.is_dynamic(d)) dims[d] = next(dims[d] + 1);
    }
    Literal& argument = arguments.emplace_back(Shape(shape.type(), dims));
    for (int64_t i = 0; i < Product(dims); ++i) argument.SetDouble(i, next(9) - 2.0);
  }
  return arguments;
}

void ExpectSameMeaning(std::string_view entry, std::string_view callees = "") {
  SCOPED_TRACE(std::string(entry));
  const std::unique_ptr<HloModule> original = ModuleOf(entry, callees);
  ASSERT_NE(original, nullptr);
  const std::unique_ptr<HloModule> padded = original->Clone();
  ASSERT_EQ(PadDynamicShapes(*padded, {}), absl::StatusOr<bool>(true));
  ASSERT_EQ(Verify(*padded), absl::OkStatus());
  ASSERT_THAT(ToHloText(*padded), AllOf(Not(HasSubstr("<=")), Not(HasSubstr("dimension-size("))));

  const std::vector<Shape> declared = Shape::Tuple(original->parameter_shapes()).Leaves();
  for (uint32_t seed = 0, runs = 0; runs < 60; ++seed) {
    ASSERT_LT(seed, 1000) << "too few arguments pass the checks";
    const Leaves arguments = Arguments(declared, seed);
    const absl::StatusOr<Leaves> direct = Interpret(*original, arguments);
    const absl::StatusOr<Leaves> at_bounds =
        Interpret(*padded, AtBounds(arguments, declared, true));
    ASSERT_EQ(at_bounds.status(), direct.status()) << "seed " << seed;
    if (!direct.ok()) continue;
    ++runs;
    const Leaves expected = AtBounds(*direct, original->result_shape().Leaves(), false);
    const Leaves& actual = *at_bounds;
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t k = 0; k < actual.size(); ++k) {
      ASSERT_EQ(Numbers(actual[k]), Numbers(expected[k])) << "result " << k << ", seed " << seed;
    }
  }
}

// `rest` may use x, y, a zero, and two integers.
void ExpectSameMeaningOn(std::string_view x, std::string_view y, std::string_view rest) {
  ExpectSameMeaning(Concat("x = ", x, " parameter(0)  y = ", y, " parameter(1)\n",
                           "i = s32[] parameter(2)  j = s32[] parameter(3)\n",
                           "zero = f32[] constant(0)\n", rest));
}
void ExpectSameMeaningOnMatrices(std::string_view rest) {
  ExpectSameMeaningOn("f32[<=4,<=6]", "f32[<=4,<=6]", rest);
}

TEST(PadDynamic, Sizes) {
  ExpectSameMeaningOnMatrices("r = s32[] get-dimension-size(x), dimensions={1}");
  ExpectSameMeaningOnMatrices("r = f32[<=4,<=6] set-dimension-size(x, i), dimensions={0}");
  ExpectSameMeaningOnMatrices(
      "r = f32[4,<=6] set-dimension-size(x, s32[] constant(4)), dimensions={0}");
  ExpectSameMeaningOnMatrices("r = f32[<=4,<=6] add(x, y)");
  ExpectSameMeaningOnMatrices("r = f32[4,6] negate(x)");
  ExpectSameMeaningOnMatrices("r = f32[<=4,<=6] clamp(zero, x, y)");
  ExpectSameMeaningOnMatrices("r = u8[<=4,<=6,4] bitcast-convert(x)");
  ExpectSameMeaningOnMatrices(R"(t = tuple(i, tuple(x, zero), y)
                                 r = (f32[<=4,<=6], f32[]) get-tuple-element(t), index=1)");
}

TEST(PadDynamic, Movement) {
  ExpectSameMeaningOnMatrices("r = f32[<=4,2,<=6] broadcast(x), dimensions={0,2}");
  ExpectSameMeaningOnMatrices("r = f32[<=6,<=4] transpose(x), dimensions={1,0}");
  ExpectSameMeaningOnMatrices("r = f32[<=4,<=6] reverse(x), dimensions={0,1}");
  ExpectSameMeaningOnMatrices("r = f32[<=2,<=3] slice(x), slice={[1:3], [1:6:2]}");
  ExpectSameMeaningOnMatrices("r = f32[<=4,<=12] pad(x, f32[] constant(9)), padding=-2_2x2_-1_1");
  ExpectSameMeaningOnMatrices("r = f32[<=4,<=18] concatenate(x, y, x), dimensions={1}");
}

TEST(PadDynamic, Reshapes) {
  ExpectSameMeaningOnMatrices("r = f32[<=24] reshape(x)");
  ExpectSameMeaningOnMatrices("r = f32[1,<=4,1,<=6] reshape(x)");
  ExpectSameMeaningOnMatrices("r = f32[<=3,<=8] dynamic-reshape(x, i, j)");
  ExpectSameMeaningOn("f32[<=4,6]", "f32[]", "r = f32[<=12,2] reshape(x)");
  ExpectSameMeaningOn("f32[<=4,6]", "f32[]", "r = f32[2,<=12] reshape(x)");
  ExpectSameMeaningOn("f32[6,<=4]", "f32[]", "r = f32[3,<=8] reshape(x)");
  ExpectSameMeaningOn("f32[<=1,4]", "f32[]", "r = f32[<=4] reshape(x)");
  ExpectSameMeaningOn("f32[4,<=1]", "f32[]", "r = f32[<=4] reshape(x)");
}

TEST(PadDynamic, Indexing) {
  ExpectSameMeaningOnMatrices("r = f32[<=2,<=3] dynamic-slice(x, i, j), dynamic_slice_sizes={2,3}");
  ExpectSameMeaningOn("f32[<=5,<=6]", "f32[<=3,2]",
                      "r = f32[<=5,<=6] dynamic-update-slice(x, y, i, j)");
  ExpectSameMeaningOn("f32[<=5,<=6]", "f32[3,2]",
                      "r = f32[<=5,<=6] dynamic-update-slice(x, y, i, j)");
  ExpectSameMeaningOn("f32[<=5,<=6]", "u64[<=3]", R"(r = f32[<=3,<=6] gather(x, y), offset_dims={1},
      collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,6})");
  ExpectSameMeaningOn("f32[<=5,<=6]", "s32[2,<=3]", R"(r = f32[<=2,<=3,<=3] gather(x, y),
      offset_dims={0,2}, start_index_map={1,0}, index_vector_dim=0, slice_sizes={2,3})");
  ExpectSameMeaningOn("f32[<=5,<=3]", "s32[<=4]", R"(u = f32[<=4,<=3] parameter(4)
      r = f32[<=5,<=3] scatter(x, y, u), update_window_dims={1}, inserted_window_dims={0},
      scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum)");
  ExpectSameMeaningOn("f32[<=5,<=6]", "s32[<=4,2]", R"(u = f32[<=4,2] parameter(4)
      r = f32[<=5,<=6] scatter(x, y, u), update_window_dims={1}, inserted_window_dims={0},
      scatter_dims_to_operand_dims={0,1}, index_vector_dim=1, to_apply=sum)");
}

TEST(PadDynamic, Combining) {
  ExpectSameMeaningOnMatrices("r = f32[<=4] reduce(x, zero), dimensions={1}, to_apply=sum");
  ExpectSameMeaningOnMatrices(
      "r = f32[] reduce(x, f32[] constant(-inf)), dimensions={0,1}, to_apply=max");
  ExpectSameMeaningOnMatrices(R"(r = f32[<=2,<=10] reduce-window(x, zero), to_apply=sum,
      window={size=3x2 stride=2x1 pad=1_1x0_1 lhs_dilate=1x2 rhs_dilate=1x2})");
  ExpectSameMeaningOnMatrices(
      "r = f32[<=4,<=4] dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={1}");
  ExpectSameMeaningOnMatrices(R"(r = f32[<=6] dot(x, y), lhs_batch_dims={1}, rhs_batch_dims={1},
      lhs_contracting_dims={0}, rhs_contracting_dims={0})");
  ExpectSameMeaningOn("f32[<=2,<=7,<=3]", "f32[3,<=3,2]", R"(r = f32[<=2,<=4,2] convolution(x, y),
      window={size=3 stride=2 pad=1_1}, dim_labels=b0f_0io->b0f)");
  ExpectSameMeaningOnMatrices("r = f32[<=4,<=6] sort(x), dimensions={1}, to_apply=less");
  ExpectSameMeaningOnMatrices("r = (f32[<=4,<=3], s32[<=4,<=3]) topk(x), k=3");
  ExpectSameMeaningOnMatrices("r = (f32[<=4,<=3], s32[<=4,<=3]) topk(x), k=3, largest=false");
}

TEST(PadDynamic, SizesPassThroughCallsAndBranches) {
  ExpectSameMeaning(R"(
      x = f32[<=5] parameter(0)  y = f32[5] parameter(1)  i = s32[] parameter(2)
      c = f32[<=5] conditional(i, x, y), branch_computations={twice, twice}
      r = f32[<=5] call(c), to_apply=twice)",
                    "twice { p = f32[5] parameter(0)  r = add(p, p) }");
}

// The second array starts at its bound and takes the size of the first only on the second round.
TEST(PadDynamic, SizesSpreadThroughLoopState) {
  ExpectSameMeaning(R"(
      x = f32[5] parameter(0)  n = s32[] parameter(1)
      r = (s32[], f32[<=5], f32[<=5]) while(tuple(n, x, x)), condition=more, body=step)",
                    R"(
      more { s = (s32[], f32[5], f32[5]) parameter(0)  n = get-tuple-element(s), index=0
             r = compare(n, s32[] constant(2)), direction=GT }
      step { s = (s32[], f32[5], f32[5]) parameter(0)  n = get-tuple-element(s), index=0
             a = get-tuple-element(s), index=1  b = get-tuple-element(s), index=2
             m = subtract(n, s32[] constant(1))
             cut = set-dimension-size(a, m), dimensions={0}
             r = tuple(m, cut, add(a, b)) })");
}

TEST(PadDynamic, AliasesFollowTheResult) {
  auto module = ParseHloText(R"(HloModule m, input_output_alias={ {}: (0, {}) }
      main { x = f32[<=4] parameter(0)  r = f32[<=4] negate(x) })");
  ASSERT_TRUE(PadDynamicShapes(**module, {}).ok());
  EXPECT_EQ(Verify(**module), absl::OkStatus());
  EXPECT_EQ((*module)->alias_config().aliases[0].result_index, ShapeIndex{0});
}

TEST(PadDynamic, LeavesStaticModulesAlone) {
  EXPECT_EQ(PadDynamicShapes(*ModuleOf("x = f32[4] parameter(0)"), {}),
            absl::StatusOr<bool>(false));
}

TEST(PadDynamic, RefusesByName) {
  auto error = [](std::string_view entry) {
    return PadDynamicShapes(*ModuleOf(entry), {}).status().ToString();
  };
  EXPECT_THAT(error("x = f32[<=4,<=4] parameter(0)  c = cholesky(x)"),
              HasSubstr("%c in main: cholesky is not supported with a dynamic dimension"));
  EXPECT_THAT(error("x = f32[<=4] parameter(0)  r = f32[<=2,<=2] reshape(x)"),
              HasSubstr("use dynamic-reshape"));
}

}  // namespace
}  // namespace kiln
