#include "passes/weights/quantize.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/escaping.h"
#include "analysis/contraction.h"
#include "analysis/thresholds.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/formula.h"
#include "passes/weights/find.h"
#include "passes/weights/known.h"
#include "passes/weights/report.h"
#include "passes/weights/rounding.h"

namespace kiln {
namespace {

using enum ElementType;
using formula::Value;

constexpr double kLargestF16 = 65504, kLargestBf16 = 0x1.fep127;

std::string Quoted(const std::string& name) { return Concat("'", absl::CHexEscape(name), "'"); }

// `numbers` is an f32 view of the weight.
absl::Status ForEachLayer(Value numbers, const Weight& weight,
                          const std::function<void(const Literal&)>& take) {
  const std::optional<KnownValue> known = KnownValue::Of(numbers.op);
  for (int64_t layer = 0; layer < known->layers(); ++layer) {
    KILN_ASSIGN_OR_RETURN(const Literal values, known->At(layer));
    for (float x : values.data<float>()) {
      if (std::abs(x) <= kLargestBf16) continue;
      return At(*weight.uses[0].user,
                InvalidArgument("the weight ", Quoted(weight.constant->name()), " holds ", x,
                                ", which cannot be narrowed; name it in --quantize-except"));
    }
    take(values);
  }
  return absl::OkStatus();
}

absl::StatusOr<Op> AsCodes(Value value, const Weight& weight, ElementType type, int64_t group,
                           double& error) {
  const Value ordered = Transpose(Convert(value, kF32), weight.order);
  const Value groups = Reshape(ordered, {value.shape().element_count() / group, group});
  std::vector<Literal> codes, scales;
  double squares = 0, squared_error = 0;
  KILN_RETURN_IF_ERROR(ForEachLayer(groups, weight, [&](const Literal& numbers) {
    const Rounded rounded =
        RoundGroups(numbers, type, value.type() == kF16 ? kLargestF16 : kLargestBf16);
    codes.push_back(rounded.codes);
    scales.push_back(rounded.scales);
    squares += rounded.squares;
    squared_error += rounded.squared_error;
  }));
  error = squares > 0 ? std::sqrt(squared_error / squares) : 0;
  const auto stored = [&](const std::vector<Literal>& layers) {
    return Convert(value.With(KnownValue::Of(value.op)->Store(*value.builder, layers)), kF32);
  };
  const Value product = stored(codes) * Broadcast(stored(scales), groups.dims(), {0});
  return Convert(Transpose(Reshape(product, ordered.dims()), InversePermutation(weight.order)),
                 value.type())
      .op;
}

class Quantizer {
 public:
  explicit Quantizer(const Narrowing& narrowing) : narrowing_(narrowing) {}

  absl::Status Run(HloComputation& computation) {
    Builder b(computation);
    // One weight may be a view of another, so all are found before any is replaced.
    for (const Weight& weight : FindWeights(computation)) {
      KILN_ASSIGN_OR_RETURN(const Op narrow, Narrow(b, weight));
      if (narrow == nullptr) continue;
      for (const KnownValue known = *KnownValue::Of(narrow); Op op : known.ops()) {
        if (op->is(Opcode::kConstant)) op->set_name(weight.constant->name());
      }
      // Whatever else uses it, such as an update, keeps the exact one.
      std::map<ElementType, Op> converted;
      for (const auto& [user, side] : weight.uses) {
        Op& operand = converted[user->operand(side)->type()];
        if (operand == nullptr)
          operand = formula::Convert({&b, narrow}, user->operand(side)->type()).op;
        user->SetOperand(side, operand);
      }
    }
    for (Op op : computation.PostOrder()) {
      if (IsContraction(*op)) Match(*op);
    }
    computation.RemoveDeadInstructions();
    return b.status();
  }

  void Tell() const {
    narrowing_.note(Report(outcomes_));
    for (const std::string& pattern : narrowing_.exceptions) {
      if (!matched_.contains(pattern))
        narrowing_.note(Concat("no weight is named ", Quoted(pattern)));
    }
  }

 private:
  bool Match(const HloInstruction& op) {
    const std::vector<std::string> patterns = narrowing_.Matching(op);
    matched_.insert(patterns.begin(), patterns.end());
    return !patterns.empty();
  }

  // Null if it stays as it is.
  absl::StatusOr<Op> Narrow(Builder& b, const Weight& weight) {
    const Value value = {&b, weight.value};
    const int64_t layers = KnownValue::Of(value.op)->layers();
    const Shape stored_shape(weight.constant->type(),
                             layers > 1 ? Join(Dims{layers}, value.dims()) : value.dims());
    const int64_t elements = layers * value.shape().element_count();
    const int64_t bytes = stored_shape.byte_size();
    WeightOutcome& outcome = outcomes_.emplace_back(
        WeightOutcome{weight.constant->name(), stored_shape, "kept", bytes, bytes});
    if (std::ranges::count_if(weight.uses, [&](auto use) { return Match(*use.user); }) > 0) {
      outcome.format = "kept by name";
      return nullptr;
    }
    if (narrowing_.codes && weight.last_depth >= kLeastNarrowedDepth) {
      const bool takes_nibbles =
          narrowing_.codes == kS4 && !weight.is_sensitive && weight.last_depth % kNibbleGroup == 0;
      const int64_t group = takes_nibbles ? kNibbleGroup : weight.depth;
      const ElementType type = takes_nibbles ? kS4 : kS8;
      outcome.format = Concat("int", BitWidth(type), " in groups of ", group);
      outcome.bytes_after = elements * BitWidth(type) / 8 + elements / group * ByteWidth(kBF16);
      return AsCodes(value, weight, type, group, outcome.error);
    }
    if (!narrowing_.allows_bf16 || value.type() != kF32) return nullptr;
    outcome.format = "bf16";
    outcome.bytes_after = elements * ByteWidth(kBF16);
    KILN_RETURN_IF_ERROR(ForEachLayer(value, weight, [](const Literal&) {}));
    KILN_ASSIGN_OR_RETURN(const Op stored, Precompute(b, Convert(value, kBF16).op));
    return b.Convert(stored, kF32);
  }

  const Narrowing& narrowing_;
  std::set<std::string> matched_;
  std::vector<WeightOutcome> outcomes_;
};

}  // namespace

std::vector<std::string> Narrowing::Matching(const HloInstruction& op) const {
  if (exceptions.empty()) return {};
  std::vector<std::string> names, patterns = exceptions;
  if (op.source() != nullptr) names.push_back(op.source()->op_name);
  for (Op x : op.operands()) {
    const std::optional<KnownValue> known = KnownValue::Of(x);
    for (Op source : known ? known->ops() : Ops()) {
      if (source->is(Opcode::kConstant) && !source->dims().empty()) names.push_back(source->name());
    }
  }
  std::erase_if(patterns, [&](const std::string& pattern) {
    return std::ranges::none_of(
        names, [&](auto& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
  });
  return patterns;
}

absl::StatusOr<bool> Quantize(HloModule& module, const Narrowing& narrowing) {
  if (!narrowing.changes_weights()) return false;
  Quantizer quantizer(narrowing);
  for (HloComputation* computation : Computations(module))
    KILN_RETURN_IF_ERROR(quantizer.Run(*computation));
  if (narrowing.note) quantizer.Tell();
  return true;
}

}  // namespace kiln
