#include <limits>

#include "expand/harness.h"

namespace kiln::test {
namespace {

// Every number whose parts are among `parts` or their negations, in an order set by `step`.
Literal Grid(ElementType type, std::vector<double> parts, int64_t step = 1) {
  for (double part : std::vector(parts)) parts.push_back(-part);
  const int64_t n = std::ssize(parts), count = n * n;
  Literal grid(Shape(RealType(type), {2 * count}));
  for (int64_t i = 0; i < count; ++i) {
    grid.SetDouble(2 * i, parts[i * step % count / n]);
    grid.SetDouble(2 * i + 1, parts[i * step % count % n]);
  }
  return grid.Reinterpret(Shape(type, {count}));
}

// The error is measured against the result's magnitude, in units of the type's precision.
void ExpectAccurate(const std::string& op, const std::vector<double>& parts, double units) {
  for (ElementType type : {ElementType::kC64, ElementType::kC128}) {
    const Leaves arguments = {Grid(type, parts), Grid(type, parts, 7)};
    const std::string shape = arguments[0].shape().ToString();
    const double precision = std::ldexp(1.0, -FormatOf(RealType(type)).mantissa_bits);
    ExpectSameResults(Entry({shape, shape}, "ROOT r = " + op),
                      {std::numeric_limits<float>::min(), units * precision}, arguments);
  }
}

TEST(ExpandComplex, FunctionsOverTheWholeRange) {
  for (const std::string op : {"abs",
                               "acos",
                               "acosh",
                               "asin",
                               "asinh",
                               "atan",
                               "atanh",
                               "cosh",
                               "cosine",
                               "exponential",
                               "exponential-minus-one",
                               "log",
                               "log-plus-one",
                               "negate",
                               "rsqrt",
                               "sign",
                               "sine",
                               "sinh",
                               "sqrt",
                               "tan",
                               "tanh"}) {
    ExpectAccurate(op + "(p0)", {0, 1e-30, 1e-5, 0.3, 0.999, 1, 1.7, 25, 89, 1e30}, 8);
  }
  ExpectAccurate("divide(p0, p1)", {0, 1e-30, 0.3, 1, 25, 3e38}, 8);
}

TEST(ExpandComplex, InverseFunctionsHaveAnAngleAtInfinity) {
  for (const std::string op :
       {"real(acos(p0))", "real(asin(p0))", "imag(acosh(p0))", "imag(asinh(p0))"})
    ExpectAccurate(op, {0.5, 3, std::numeric_limits<double>::infinity()}, 8);
}

TEST(ExpandComplex, FunctionsOfModerateNumbers) {
  for (const char* op : {"add(p0, p1)", "subtract(p0, p1)", "multiply(p0, p1)", "power(p0, p1)",
                         "cbrt(p0)", "logistic(p0)", "maximum(p0, p1)", "minimum(p0, p1)",
                         "clamp(p1, p0, negate(p1))", "compare(p0, p1), direction=EQ",
                         "compare(p0, p1), direction=NE", "compare(p0, p1), direction=LE"}) {
    ExpectAccurate(op, {0, 0.25, 1, 2.5}, 16);
  }
}

TEST(ExpandComplex, InfiniteOperands) {
  for (const char* op : {"abs(p0)", "divide(p0, p1)", "exponential(p0)", "log(p0)", "sqrt(p0)",
                         "rsqrt(p0)", "tanh(p0)"}) {
    ExpectAccurate(op, {0, 2, std::numeric_limits<double>::infinity()}, 8);
  }
}

TEST(ExpandComplex, MovementAndConversion) {
  ExpectSameResults(Entry({"c64[3,4]", "(c128[], s32[], c64[0])", "f32[3,4]"}, R"(
      wide = get-tuple-element(p1), index=0
      scalar = c64[] convert(wide)
      known = c64[2] constant({(1, 2), (3, -4)})
      counted = c64[3,4] iota(), iota_dimension=1
      padded = pad(p0, scalar), padding=1_0x0_1_1
      turned = transpose(complex(p2, imag(p0))), dimensions={1,0}
      halves = c64[2] bitcast-convert(wide)
      ROOT r = tuple(p1, known, counted, padded, turned, halves, pred[3,4] convert(p0),
                     s8[3,4] convert(p0), c128[3,4] convert(p2)))"));
}

TEST(ExpandComplex, Contractions) {
  ExpectSameResults(Entry({"c64[2,5,3]", "c64[2,3,4]", "f32[3]"}, R"(
      convolved = convolution(p0, p1), window={size=2}, dim_labels=b0f_0io->b0f
      mixed = c128[2,5] dot(p0, p2), lhs_contracting_dims={2}, rhs_contracting_dims={0}
      ROOT r = tuple(convolved, mixed))"));
}

TEST(ExpandComplex, OpsWithComputations) {
  ExpectSameResults(Binary("product", "c64", "multiply(a, b)") + R"(
      both {
        a = f32[] parameter(0)  b = c64[] parameter(1)  c = f32[] parameter(2)  d = c64[] parameter(3)
        ROOT r = tuple(add(a, c), subtract(b, d))
      }
      less {
        a = c64[] parameter(0)  b = c64[] parameter(1)  c = f32[] parameter(2)  d = f32[] parameter(3)
        ROOT r = compare(a, b), direction=LT
      }
      small { z = c64[] parameter(0)  ROOT r = compare(real(z), f32[] constant(9)), direction=LT }
      grow { z = c64[] parameter(0)  ROOT r = add(z, c64[] constant((2, 1))) })" +
                    Entry({"c64[4,3]", "f32[4,3]", "c64[]", "f32[]"}, R"(
      rows = s32[4] constant({1, 0, 1, 7})
      reduced = reduce(p1, p0, p3, p2), dimensions={0}, to_apply=both
      pooled = reduce-window(p0, p2), window={size=2x1}, to_apply=product
      scattered = scatter(p0, rows, p0), update_window_dims={1}, inserted_window_dims={0},
          scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=product
      sorted = sort(p0, p1), dimensions={0}, is_stable=true, to_apply=less
      grown = while(p2), condition=small, body=grow
      ROOT r = tuple(reduced, pooled, scattered, sorted, grown))"));
}

TEST(Complex, DotsThatTakeTheLargerOperandInOnePass) {
  const auto check = [](const std::string& lhs, const std::string& rhs, const char* numbers) {
    for (const char* left : {"p0", "negate(p0)"}) {
      for (const char* right : {"p1", "negate(p1)"})
        ExpectSameResults(
            Entry({lhs, rhs}, Concat("ROOT r = dot(", left, ", ", right, "), ", numbers)));
    }
  };
  for (const char* side : {"1", "3", "11", "14"}) {
    const std::string other = Concat("c64[", side, ",9]"), turned = Concat("c64[9,", side, "]");
    check("c64[12,9]", turned, "lhs_contracting_dims={1}, rhs_contracting_dims={0}");
    check("c64[12,9]", other, "lhs_contracting_dims={1}, rhs_contracting_dims={1}");
    check("c64[9,12]", turned, "lhs_contracting_dims={0}, rhs_contracting_dims={0}");
    check(other, "c64[9,12]", "lhs_contracting_dims={1}, rhs_contracting_dims={0}");
  }
  check("c64[9]", "c64[9]", "lhs_contracting_dims={0}, rhs_contracting_dims={0}");
  check("c64[3,5,2,4]", "c64[4,2,3]",
        "lhs_batch_dims={2}, rhs_batch_dims={1}, lhs_contracting_dims={0,3}, "
        "rhs_contracting_dims={2,0}");
  check(
      "c64[9,2]", "c64[5,9,2]",
      "lhs_batch_dims={1}, rhs_batch_dims={2}, lhs_contracting_dims={0}, rhs_contracting_dims={1}");
}

}  // namespace
}  // namespace kiln::test
