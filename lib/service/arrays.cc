// The part of kiln/runner.h that makes, shows and compares arrays.
#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "ir/status.h"
#include "kiln/runner.h"
#include "service/call_buffers.h"

namespace kiln {
namespace {

constexpr int64_t kMostElementsShown = 64;

// A complex array as twice as many reals. Any other array is itself.
Shape RealShape(const Shape& shape) {
  if (!IsComplex(shape.type())) return shape;
  const bool is_single = shape.type() == ElementType::kC64;
  return {is_single ? ElementType::kF32 : ElementType::kF64, {2 * shape.element_count()}};
}

Literal AsReals(const Literal& array) { return array.Reinterpret(RealShape(array.shape())); }

std::string ElementText(const Literal& array, int64_t i) {
  const ElementType type = array.shape().type();
  if (IsComplex(type)) {
    const Literal reals = AsReals(array);
    return Concat("(", ElementText(reals, 2 * i), ", ", ElementText(reals, 2 * i + 1), ")");
  }
  if (type == ElementType::kPred) return array.GetInteger(i) != 0 ? "true" : "false";
  if (IsUnsigned(type)) return Concat(static_cast<uint64_t>(array.GetInteger(i)));
  if (IsSigned(type)) return Concat(array.GetInteger(i));
  return absl::StrFormat("%.*g", type == ElementType::kF64 ? 17 : 9, array.GetDouble(i));
}

double Tolerance(ElementType type) {
  switch (type) {
    case ElementType::kF64:
      return 1e-12;
    case ElementType::kF32:
      return 1e-5;
    case ElementType::kF16:
      return 2e-3;
    case ElementType::kBF16:
      return 1.6e-2;
    default:
      return 0;
  }
}

double MeanFiniteMagnitude(const Literal& array) {
  const int64_t count = array.shape().element_count();
  double mean = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (std::isfinite(array.GetDouble(i))) mean += std::abs(array.GetDouble(i)) / count;
  }
  return mean;
}

bool IsClose(double actual, double expected, double tolerance, double scale) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected) || tolerance == 0) {
    return actual == expected && std::signbit(actual) == std::signbit(expected);
  }
  return std::abs(actual - expected) <= tolerance * std::max(std::abs(expected), scale);
}

absl::Status Compare(const Literal& actual, const Literal& expected, bool exact) {
  if (actual == expected) return absl::OkStatus();
  if (actual.shape() != expected.shape()) {
    return Internal("it is ", actual.shape().ToString(), ", not ", expected.shape().ToString());
  }
  const Literal got = AsReals(actual), want = AsReals(expected);
  const ElementType type = want.shape().type();
  const int64_t count = want.shape().element_count();
  const int64_t width = ByteWidth(type);
  const double tolerance = exact ? 0 : Tolerance(type), scale = MeanFiniteMagnitude(want);
  int64_t wrong = 0, first_wrong = 0;
  for (int64_t i = count; i-- > 0;) {
    const auto got_bytes = got.bytes().subspan(i * width, width);
    if (IsFloat(type) ? IsClose(got.GetDouble(i), want.GetDouble(i), tolerance, scale)
                      : std::equal(got_bytes.begin(), got_bytes.end(), &want.bytes()[i * width])) {
      continue;
    }
    ++wrong;
    first_wrong = i;
  }
  if (wrong == 0) return absl::OkStatus();
  return Internal(wrong, " of ", count, " values differ; number ", first_wrong, " is ",
                  ElementText(got, first_wrong), ", not ", ElementText(want, first_wrong));
}

}  // namespace

std::vector<Literal> RandomArguments(const Signature& signature, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Literal> arguments;
  // If no sizes meet the conditions, a run at the bounds says which they fail.
  const absl::StatusOr<CallShapes> shapes = SizeSolver(signature).Largest();
  for (size_t k = 0; k < ArrayCount(signature); ++k) {
    const Shape& bound = signature.arguments[k].shape;
    const Shape shape = shapes.ok() ? Shape(bound.type(), shapes->arguments[k]) : bound;
    Literal array(RealShape(shape));
    const ElementType type = array.shape().type();
    for (int64_t i = 0, count = array.shape().element_count(); i < count; ++i) {
      const int64_t draw = static_cast<int64_t>(random() >> 1);
      if (IsFloat(type)) {
        array.SetDouble(i, (draw % 129 - 64) / 64.0);
      } else {
        array.SetInteger(i, IsSigned(type) ? draw % 16 - 4 : draw % (IsUnsigned(type) ? 12 : 2));
      }
    }
    arguments.push_back(array.Reinterpret(shape));
  }
  return shapes.ok() ? WithSizes(std::move(arguments), *shapes) : arguments;
}

std::string Summary(const Literal& array) {
  const int64_t count = array.shape().element_count();
  std::string text = array.shape().ToString() + " {";
  for (int64_t i = 0; i < std::min(count, kMostElementsShown); ++i) {
    text += (i > 0 ? ", " : "") + ElementText(array, i);
  }
  return text + (count > kMostElementsShown ? ", ...}" : "}");
}

absl::Status CompareResults(const std::vector<Literal>& actual,
                            const std::vector<Literal>& expected, bool exact) {
  if (actual.size() != expected.size()) {
    return Internal("there are ", actual.size(), " results, not ", expected.size());
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    KILN_RETURN_IF_ERROR(InContext(Concat("result ", i), Compare(actual[i], expected[i], exact)));
  }
  return absl::OkStatus();
}

}  // namespace kiln
