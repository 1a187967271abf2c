#include "comparison.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/str_format.h"
#include "ir/sizes/interface.h"
#include "ir/status.h"
#include "service/call_buffers.h"

namespace kiln {
namespace {

// A signature's arguments, less the symbols' own, or its results.
struct Arrays {
  std::span<const Signature::Buffer> buffers;
  const std::map<int64_t, SymbolicShapes::Array>& symbolic;

  std::string ShapeText(int64_t i) const {
    return SymbolicShapeText(symbolic, i, buffers[i].shape);
  }
};

Arrays ArgumentsOf(const Signature& signature) {
  return {std::span(signature.arguments).first(ArrayCount(signature)),
          signature.symbolic.arguments};
}

Arrays ResultsOf(const Signature& signature) {
  return {signature.results, signature.symbolic.results};
}

absl::Status CheckSame(std::string_view role, const Arrays& ours, const Arrays& theirs) {
  if (ours.buffers.size() != theirs.buffers.size()) {
    return InvalidArgument("the number of ", role, "s is ", ours.buffers.size(), ", but ",
                           theirs.buffers.size(), " in the reference");
  }
  for (int64_t i = 0; i < std::ssize(ours.buffers); ++i) {
    const Shape &a = ours.buffers[i].shape, &b = theirs.buffers[i].shape;
    const bool varies = ours.symbolic.contains(i) || theirs.symbolic.contains(i);
    if (varies ? a.type() == b.type() && a.rank() == b.rank() : a == b) continue;
    return InvalidArgument(role, " ", i, " (", ours.buffers[i].name, ") is ", ours.ShapeText(i),
                           ", but ", theirs.ShapeText(i), " in the reference");
  }
  return absl::OkStatus();
}

std::string CompareIntegers(const Literal& actual, const Literal& expected) {
  const int64_t count = actual.shape().element_count();
  int64_t equal = 0;
  for (int64_t i = 0; i < count; ++i) equal += actual.GetInteger(i) == expected.GetInteger(i);
  // Rounded down, so that 100% means all.
  const int64_t hundredths = equal * 10000 / count;
  return absl::StrFormat("%d of %d elements are equal (%g%%)", equal, count,
                         static_cast<double>(hundredths) / 100);
}

// Of the finite pairs. A long double holds the square of any double.
struct Sums {
  long double products = 0, actual = 0, expected = 0, errors = 0, largest_error = 0;
  int64_t count = 0;

  void Add(long double a, long double e) {
    products += a * e;
    actual += a * a;
    expected += e * e;
    errors += (a - e) * (a - e);
    largest_error = std::max(largest_error, std::abs(a - e));
    ++count;
  }

  std::string Text() const {
    if (count == 0) return "nothing finite to compare";
    // Equal arrays have these figures even if they are zero.
    std::string cosine = "1.000000", error = "0";
    if (errors > 0) {
      cosine = actual == 0 || expected == 0
                   ? "undefined"
                   : absl::StrFormat("%.6f", products / std::sqrt(actual * expected));
      error = absl::StrFormat("%.3g", std::sqrt(errors / expected));
    }
    return absl::StrFormat("cosine %s, relative RMS error %s, largest difference %.3g", cosine,
                           error, largest_error);
  }
};

struct NotFinite {
  int64_t nans = 0, infinities = 0;

  void Add(double x) {
    nans += std::isnan(x);
    infinities += std::isinf(x);
  }
  std::string Text() const { return Concat(nans, " NaN and ", infinities, " infinite"); }
};

// The two parts of a complex number count as elements of their own.
Literal AsReals(const Literal& array) {
  const ElementType type = array.shape().type();
  if (!IsComplex(type)) return array;
  return array.Reinterpret({type == ElementType::kC64 ? ElementType::kF32 : ElementType::kF64,
                            {2 * array.shape().element_count()}});
}

std::string CompareFloats(const Literal& actual, const Literal& expected) {
  const int64_t count = actual.shape().element_count();
  Sums sums;
  NotFinite ours, theirs;
  int64_t differing = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double a = actual.GetDouble(i), e = expected.GetDouble(i);
    if (std::isfinite(a) && std::isfinite(e)) {
      sums.Add(a, e);
    } else {
      ours.Add(a);
      theirs.Add(e);
      differing += a != e && !(std::isnan(a) && std::isnan(e));
    }
  }
  if (sums.count == count) return sums.Text();
  return Concat(sums.Text(), "; left out as not finite: ", count - sums.count, " of ", count,
                ", with ", differing, " unequal (", ours.Text(), ", against the reference's ",
                theirs.Text(), ")");
}

std::string Compare(const Literal& actual, const Literal& expected) {
  const ElementType type = actual.shape().type();
  if (actual.shape().element_count() == 0) return "no elements";
  if (!IsFloat(type) && !IsComplex(type)) return CompareIntegers(actual, expected);
  return CompareFloats(AsReals(actual), AsReals(expected));
}

}  // namespace

absl::Status CheckSameSignature(const Signature& program, const Signature& reference) {
  KILN_RETURN_IF_ERROR(CheckSame("argument", ArgumentsOf(program), ArgumentsOf(reference)));
  return CheckSame("result", ResultsOf(program), ResultsOf(reference));
}

absl::StatusOr<std::string> CompareWith(Executable& reference, const Signature& program,
                                        std::vector<Literal> arguments,
                                        const std::vector<Literal>& results) {
  // With other symbols, the reference takes its sizes from the arrays.
  if (program.symbolic.symbols.size() != reference.signature().symbolic.symbols.size())
    arguments.resize(ArrayCount(program));
  const absl::StatusOr<std::vector<Literal>> expected = reference.Run(arguments);
  KILN_RETURN_IF_ERROR(InContext("the reference", expected.status()));
  std::string report;
  for (size_t i = 0; i < results.size(); ++i) {
    const Shape &ours = results[i].shape(), &theirs = (*expected)[i].shape();
    const std::string role = Concat("result ", i, " (", program.results[i].name, ")");
    if (ours != theirs) {
      return InvalidArgument(role, " is ", ours.ToString(), ", but ", theirs.ToString(),
                             " in the reference");
    }
    report += Concat(role, " ", ours.ToString(), ": ", Compare(results[i], (*expected)[i]), "\n");
  }
  return report;
}

}  // namespace kiln
