// Interprets a module before and after expansion, and compares the results.
#ifndef KILN_TEST_EXPAND_HARNESS_H_
#define KILN_TEST_EXPAND_HARNESS_H_

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <random>
#include <string>

#include "formats/hlo_text.h"
#include "interpreter/interpreter.h"
#include "ir/dims.h"
#include "ir/float_format.h"
#include "ir/status.h"
#include "kiln/module.h"
#include "passes/expand/expand.h"

namespace kiln::test {

// Complex elements as their parts, and any other array as it is.
inline Literal AsReals(const Literal& x) {
  const Shape& shape = x.shape();
  if (!IsComplex(shape.type())) return x;
  return x.Reinterpret(Shape(RealType(shape.type()), {2 * shape.element_count()}));
}

inline std::complex<double> ElementOf(const Literal& x, int64_t i) {
  if (!IsComplex(x.shape().type())) return x.GetDouble(i);
  return {AsReals(x).GetDouble(2 * i), AsReals(x).GetDouble(2 * i + 1)};
}

// Floats are eighths in [-2, 2], so that short sums and products are exact and ties are common.
// Integers take any value.
inline Leaves RandomArguments(const HloModule& module) {
  std::mt19937_64 random(1);
  Leaves arguments;
  for (const Shape& shape : Shape::Tuple(module.parameter_shapes()).Leaves()) {
    Literal x = AsReals(Literal(shape));
    for (int64_t i = 0; i < x.shape().element_count(); ++i) {
      if (IsFloat(x.shape().type())) {
        x.SetDouble(i, static_cast<double>(random() % 33) / 8 - 2);
      } else {
        x.SetInteger(i, random());
      }
    }
    arguments.push_back(x.Reinterpret(shape));
  }
  return arguments;
}

inline absl::Status ExpandAll(HloModule& module) {
  for (auto pass : {ExpandOps, ExpandComplex, FlattenScalarComputations}) {
    KILN_RETURN_IF_ERROR(pass(module, {}).status());
    KILN_RETURN_IF_ERROR(Verify(module));
  }
  return CheckCanonicalForm(module);
}

// How far a float may be from the expected one: absolute + relative * |expected|.
struct Tolerance {
  double absolute = 0, relative = 0;
};

inline bool Agree(std::complex<double> got, std::complex<double> want, Tolerance tolerance) {
  auto is_finite = [](auto z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); };
  if (!is_finite(want)) return !is_finite(got);
  return std::abs(got - want) <= tolerance.absolute + tolerance.relative * std::abs(want);
}

inline testing::AssertionResult Agree(const Literal& got, const Literal& want,
                                      Tolerance tolerance) {
  if (got == want) return testing::AssertionSuccess();
  if (got.shape() != want.shape() || !IsFloat(RealType(want.shape().type()))) {
    return testing::AssertionFailure() << "the " << want.shape().ToString() << " differs";
  }
  for (int64_t i = 0; i < want.shape().element_count(); ++i) {
    if (Agree(ElementOf(got, i), ElementOf(want, i), tolerance)) continue;
    return testing::AssertionFailure()
           << "element " << i << " of the " << want.shape().ToString() << " is "
           << ElementOf(got, i) << " but should be " << ElementOf(want, i);
  }
  return testing::AssertionSuccess();
}

// `text` is a module without its header. With no `arguments`, they are random.
inline void ExpectSameResults(const std::string& text, Tolerance tolerance = {},
                              Leaves arguments = {}) {
  SCOPED_TRACE(text.substr(text.rfind("ROOT")));
  const auto module = ParseHloText("HloModule m\n" + text);
  ASSERT_EQ(module.status(), absl::OkStatus());
  if (arguments.empty()) arguments = RandomArguments(**module);
  const absl::StatusOr<Leaves> before = Interpret(**module, arguments);
  ASSERT_EQ(before.status(), absl::OkStatus());
  ASSERT_EQ(ExpandAll(**module), absl::OkStatus());
  const absl::StatusOr<Leaves> after = Interpret(**module, arguments);
  ASSERT_EQ(after.status(), absl::OkStatus());
  ASSERT_EQ(after->size(), before->size());
  for (size_t i = 0; i < before->size(); ++i) {
    EXPECT_TRUE(Agree((*after)[i], (*before)[i], tolerance)) << "in result " << i;
  }
}

// A computation that applies a binary op to two scalars.
inline std::string Binary(const char* name, const std::string& type, const char* op) {
  return Concat(name, " { a = ", type, "[] parameter(0)  b = ", type,
                "[] parameter(1)  ROOT r = ", op, " }\n");
}

// An entry whose parameters p0, p1, ... have the given shapes.
inline std::string Entry(const std::vector<std::string>& parameters, const std::string& body) {
  std::string text = "ENTRY main {\n";
  for (size_t i = 0; i < parameters.size(); ++i) {
    text += Concat("p", i, " = ", parameters[i], " parameter(", i, ")\n");
  }
  return text + body + "\n}";
}

}  // namespace kiln::test

#endif  // KILN_TEST_EXPAND_HARNESS_H_
