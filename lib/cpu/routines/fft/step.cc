#include "cpu/routines/fft/step.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/str_format.h"
#include "cpu/machine.h"
#include "cpu/thresholds.h"
#include "ir/backend_config.h"
#include "ir/dims.h"
#include "ir/fourier.h"

namespace kiln::cpu {
namespace {

using enum ComplexForm;
using Job = FftStep::Job;

constexpr char kTarget[] = "kiln.fft";
constexpr const char* kJobs[] = {"plain", "twiddled", "mirror", "real"};
constexpr const char* kForms[] = {"interleaved", "apart", "real"};

template <typename Enum, size_t kCount>
Enum Named(const std::string& word, const char* const (&names)[kCount]) {
  return static_cast<Enum>((std::ranges::find(names, word) - names) % kCount);
}

Shape ArrayShape(const FftStep& step, ComplexForm form, int64_t terms) {
  const int64_t count = step.outer * terms * step.inner;
  return {step.type, {form == kInterleaved ? 2 * count : count}};
}

std::vector<Shape> TableShapes(const FftStep& step) {
  const int64_t roots = step.job == Job::kMirror ? step.length / 2 + 1 : step.root_order();
  std::vector shapes = {Shape(step.type, {roots, 2})};
  if (step.job != Job::kTwiddled) return shapes;
  shapes.emplace_back(step.type, Dims{step.groups(), step.length, 2});
  shapes.emplace_back(step.type, Dims{step.length, 2, step.group_lanes()});
  return shapes;
}

// Whether a step that was read from `op` is one that Attrs could have written there.
bool Describes(const FftStep& step, const HloInstruction& op) {
  const double terms = static_cast<double>(step.outer) * step.length * step.inner;
  if (std::min({step.outer, step.length, step.inner, step.divisor}) < 1 ||
      terms > static_cast<double>(op.operand(0)->shape().element_count()) ||
      (step.type != ElementType::kF32 && step.type != ElementType::kF64) ||
      (step.job != Job::kPlain && step.mirrors() != (step.inner == 1))) {
    return false;
  }
  std::vector<Shape> operands;
  for (const HloInstruction* operand : op.operands()) operands.push_back(operand->shape());
  const std::vector arrays(ArrayCount(step.from), ArrayShape(step, step.from, step.terms_read()));
  const auto& attrs = op.attrs<CustomCallAttrs>();
  return operands == Join(arrays, TableShapes(step)) && op.shape() == step.ResultShape() &&
         attrs == step.Attrs(!attrs.in_place.empty() && step.CanRunInPlace());
}

}  // namespace

std::optional<FftStep> FftStep::Of(const HloInstruction& op) {
  const auto* call = op.attrs_if<CustomCallAttrs>();
  if (call == nullptr || call->target != kTarget || op.operand_count() == 0) return std::nullopt;
  const auto word = [&](const char* key) { return ConfigWord(call->backend_config, key); };
  const auto number = [&](const char* key) {
    return ConfigInteger(call->backend_config, key).value_or(0);
  };
  const FftStep step = {.job = Named<Job>(word("job"), kJobs),
                        .type = op.operand(0)->type(),
                        .outer = number("outer"),
                        .length = number("length"),
                        .inner = number("inner"),
                        .inverse = number("inverse") != 0,
                        .divisor = number("divisor"),
                        .from = Named<ComplexForm>(word("from"), kForms),
                        .to = Named<ComplexForm>(word("to"), kForms)};
  return Describes(step, op) ? std::optional(step) : std::nullopt;
}

CustomCallAttrs FftStep::Attrs(bool in_place) const {
  CustomCallAttrs attrs = {.target = kTarget};
  attrs.backend_config = absl::StrFormat(
      "{job = %s, outer = %d, length = %d, inner = %d, inverse = %d, divisor = %d, from = %s, "
      "to = %s}",
      kJobs[static_cast<int>(job)], outer, length, inner, inverse, divisor,
      kForms[static_cast<int>(from)], kForms[static_cast<int>(to)]);
  for (int64_t i = 0; in_place && i < ArrayCount(to); ++i) attrs.in_place.push_back({i, i});
  return attrs;
}

Shape FftStep::ResultShape() const {
  const Shape array = ArrayShape(*this, to, terms_written());
  return to == kApart ? Shape::Tuple({array, array}) : array;
}

int64_t FftStep::group_lanes() const {
  return std::min<int64_t>(std::bit_floor<uint64_t>(across()), kCacheLineBytes / ByteWidth(type));
}

int64_t FftStep::groups() const { return CeilDiv(across(), group_lanes()); }

bool FftStep::CanRunInPlace() const {
  return job == Job::kPlain && from == to && across() % group_lanes() == 0;
}

double FftStep::Cycles() const {
  if (job == Job::kMirror)
    return kTermCycles * outer * length * ByteWidth(type) / static_cast<double>(kCacheLineBytes);
  const double levels = std::log2(length);
  double term = kTermCycles + kLevelCycles * levels +
                kFarLevelCycles * std::max(levels - std::log2(kNearTerms), 0.0);
  for (int64_t radix : Radices(length)) term += radix > kLargestLastRadix ? kOpCycles * radix : 0;
  return term * length * groups() * (inner > 1 ? outer : 1);
}

std::vector<Literal> FftStep::Tables() const {
  std::vector<Literal> tables;
  for (const Shape& shape : TableShapes(*this)) tables.emplace_back(shape);
  const auto set = [](Literal& table, int64_t at, int64_t apart, std::complex<double> root) {
    table.SetDouble(at, root.real());
    table.SetDouble(at + apart, root.imag());
  };
  for (int64_t k = 0; k < tables[0].shape().dim(0); ++k)
    set(tables[0], 2 * k, 1, RootOfUnity(k, root_order()));
  const int64_t lanes = group_lanes();
  for (int64_t k = 0; job == Job::kTwiddled && k < length; ++k) {
    for (int64_t group = 0; group < groups(); ++group) {
      const int64_t first = std::min(group * lanes, inner - lanes);
      set(tables[1], 2 * (group * length + k), 1, RootOfUnity(k * first, length * inner));
    }
    for (int64_t lane = 0; lane < lanes; ++lane)
      set(tables[2], 2 * k * lanes + lane, lanes, RootOfUnity(k * lane, length * inner));
  }
  return tables;
}

Dims Radices(int64_t length) {
  Dims radices;
  while (length > kLargestLastRadix) {
    int64_t radix = kLargestRadix;
    while (length % radix != 0) --radix;
    radices.push_back(radix > 1 ? radix : PrimeFactors(length)[0]);
    length /= radices.back();
  }
  if (length > 1 || radices.empty()) radices.push_back(length);
  return radices;
}

}  // namespace kiln::cpu
