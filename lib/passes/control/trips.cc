#include "passes/control/trips.h"

#include <algorithm>
#include <cmath>

#include "passes/control/rebuild.h"
#include "passes/match.h"
#include "passes/simplify/range.h"

namespace kiln {
namespace {

using enum Opcode;

// Sums and products of numbers up to this stay within 64 bits, for as many ops as are followed.
constexpr double kLargestNumber = 1 << 30;
constexpr int kMostOpsFollowed = 4;

std::optional<int64_t> SmallInteger(Op x) {
  const std::optional<double> value = IsInteger(x->type()) ? SplatValue(x) : std::nullopt;
  if (!value || std::abs(*value) > kLargestNumber) return std::nullopt;
  return static_cast<int64_t>(*value);
}

std::optional<Progression> Counter(const HloInstruction& loop, int64_t element) {
  Op next = Element(loop.callee(0)->root(), element);
  if (!next->is(kAdd) || ParameterElement(*next->operand(0)) != element) return std::nullopt;
  const auto first = SmallInteger(Element(loop.operand(0), element));
  const auto step = SmallInteger(next->operand(1));
  return first && step ? std::optional(Progression{*first, *step}) : std::nullopt;
}

std::optional<Progression> Follow(const HloInstruction& loop, Op x, int ops_left) {
  if (ops_left < 0 || !IsInteger(x->type())) return std::nullopt;
  const auto operand = [&](int64_t i) { return Follow(loop, x->operand(i), ops_left - 1); };
  const auto lies_in = [&](const Progression& values, const IntegerRange& range) {
    const int64_t last = values.At(TripCount(loop) - 1);
    return range.Contains({std::min(values.first, last), std::max(values.first, last)});
  };
  std::optional<Progression> values;
  if (const auto number = SmallInteger(x)) {
    values = {*number, 0};
  } else if (const auto element = ParameterElement(*x)) {
    values = Counter(loop, *element);
  } else if (x->is(kConvert)) {
    values = operand(0);
  } else if (x->is(kAdd) || x->is(kSubtract)) {
    const auto a = operand(0), b = operand(1);
    const int sign = x->is(kAdd) ? 1 : -1;
    if (a && b) values = {a->first + sign * b->first, a->step + sign * b->step};
  } else if (KeepsIndexUnlessNegative(x)) {
    values = operand(2);
    if (values && !lies_in(*values, {0, RangeOfType(x->type()).high})) return std::nullopt;
  }
  if (!values || std::abs(values->step) > kLargestNumber) return std::nullopt;
  return lies_in(*values, RangeOfType(x->type())) ? values : std::nullopt;
}

}  // namespace

int64_t TripCount(const HloInstruction& loop) {
  Op test = loop.callee(1)->root();
  const auto element = IsLess(test) ? ParameterElement(*test->operand(0)) : std::nullopt;
  const auto counter = element ? Counter(loop, *element) : std::nullopt;
  const auto end = counter ? SmallInteger(test->operand(1)) : std::nullopt;
  return end && counter->step == 1 ? std::max<int64_t>(*end - counter->first, 0) : 0;
}

std::optional<Progression> ProgressionOf(const HloInstruction& loop, HloInstruction* x) {
  return Follow(loop, x, kMostOpsFollowed);
}

}  // namespace kiln
