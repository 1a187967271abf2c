#include "passes/weights/quantize.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/escaping.h"
#include "analysis/call_graph.h"
#include "analysis/contraction.h"
#include "analysis/index_map.h"
#include "analysis/thresholds.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/formula.h"
#include "passes/masks.h"
#include "passes/weights/known.h"
#include "passes/weights/report.h"
#include "passes/weights/rounding.h"

namespace kiln {
namespace {

using enum ElementType;
using formula::Value;

constexpr double kLargestF16 = 65504, kLargestBf16 = 0x1.fep127;

struct Weight {
  Op value;
  // The constant that it is a view of.
  Op constant;
  // Its dimensions, with those that a scale may span last, and how many elements those hold.
  Dims order;
  int64_t depth, last_depth;
  Ops users;
};

std::string Quoted(const std::string& name) { return Concat("'", absl::CHexEscape(name), "'"); }

// The float constant that `value` is a view of, or null.
Op ConstantUnder(Op value) {
  const std::optional<KnownValue> known = KnownValue::Of(value);
  if (!IsFloat(value->type()) || !known || std::ssize(known->ops()) > kMostWeightOps / 2 ||
      value->shape().element_count() < kFewestNarrowedWeights)
    return nullptr;
  while (IsRearrangement(*value) || value->is(Opcode::kDynamicSlice)) value = value->operand(0);
  const bool is_wide = IsFloat(value->type()) && BitWidth(value->type()) >= 16;
  return value->is(Opcode::kConstant) && is_wide ? value : nullptr;
}

std::optional<Weight> WeightOf(Op user, int64_t side) {
  const Op value = SkipConverts(user->operand(side)), constant = ConstantUnder(value);
  if (constant == nullptr) return std::nullopt;
  Weight weight = {value, constant};
  const int64_t rank = value->shape().rank();
  Dims depth;
  if (!IsContraction(*user)) {
    depth = {1};
  } else if (const auto* dot = user->attrs_if<DotAttrs>()) {
    depth = side == 0 ? dot->lhs_contracting : dot->rhs_contracting;
  } else {
    depth = DepthDims(*user);
  }
  weight.order = Join(Complement(rank, depth), depth);
  weight.depth = Product(Pick(value->dims(), depth));
  weight.last_depth = depth.empty() ? 1 : value->dims()[depth.back()];
  return weight;
}

// Of whole rows, in a table that has more of them than a stack has layers.
bool IsLookup(const HloInstruction& op) {
  if (!op.is(Opcode::kGather) && !op.is(Opcode::kDynamicSlice)) return false;
  const Dims& table = op.operand(0)->dims();
  const Dims& taken = op.is(Opcode::kGather) ? op.attrs<GatherAttrs>().slice_sizes : op.dims();
  return table.size() == 2 && table[0] >= kFewestTableRows && taken[0] < table[0] &&
         taken[1] == table[1];
}

// In the order of their first uses, but for tables, which come last: a product has the say on how a
// weight is grouped.
std::vector<Weight> WeightsIn(HloComputation& computation) {
  std::vector<Weight> weights;
  std::map<Op, size_t> places;
  for (const bool takes_tables : {false, true}) {
    for (Op op : computation.PostOrder()) {
      if (takes_tables ? !IsLookup(*op) : !IsContraction(*op)) continue;
      std::optional<Weight> weight = WeightOf(op, takes_tables ? 0 : 1);
      if (!weight && op->is(Opcode::kDot)) weight = WeightOf(op, 0);
      if (!weight) continue;
      const auto [place, is_new] = places.emplace(weight->value, weights.size());
      if (is_new) weights.push_back(*weight);
      weights[place->second].users.push_back(op);
    }
  }
  return weights;
}

// The lookups, and the products of the entry that have no other layer before them or none after.
std::set<Op> Sensitive(HloComputation& computation, const std::vector<Weight>& weights) {
  const Ops order = computation.PostOrder();
  std::set<Op> layers, after_layer, before_layer, sensitive;
  for (Op op : order) {
    if (IsControlFlow(*op)) layers.insert(op);
  }
  for (const Weight& weight : weights) {
    for (Op user : weight.users) (IsContraction(*user) ? layers : sensitive).insert(user);
  }
  if (&computation != computation.module().entry()) return sensitive;
  for (Op op : order) {
    const auto follows = [&](Op x) { return layers.contains(x) || after_layer.contains(x); };
    if (std::ranges::any_of(op->operands(), follows)) after_layer.insert(op);
  }
  for (auto op = order.rbegin(); op != order.rend(); ++op) {
    if (layers.contains(*op) || before_layer.contains(*op))
      before_layer.insert((*op)->operands().begin(), (*op)->operands().end());
  }
  for (Op layer : layers) {
    if (!after_layer.contains(layer) || !before_layer.contains(layer)) sensitive.insert(layer);
  }
  return sensitive;
}

// `numbers` is an f32 view of the weight.
absl::Status ForEachLayer(Value numbers, const Weight& weight,
                          const std::function<void(const Literal&)>& take) {
  const std::optional<KnownValue> known = KnownValue::Of(numbers.op);
  for (int64_t layer = 0; layer < known->layers(); ++layer) {
    KILN_ASSIGN_OR_RETURN(const Literal values, known->At(layer));
    for (float x : values.data<float>()) {
      if (std::abs(x) <= kLargestBf16) continue;
      return At(*weight.users[0],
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
    const std::vector<Weight> weights = WeightsIn(computation);
    const std::set<Op> sensitive = Sensitive(computation, weights);
    // One weight may be a view of another, so none is replaced until all have been read.
    std::vector<std::pair<Op, Op>> replacements;
    for (const Weight& weight : weights) {
      const bool is_sensitive =
          std::ranges::any_of(weight.users, [&](Op user) { return sensitive.contains(user); });
      KILN_ASSIGN_OR_RETURN(const Op narrow, Narrow(b, weight, is_sensitive));
      if (narrow != nullptr) replacements.emplace_back(weight.value, narrow);
    }
    for (const auto& [old, narrow] : replacements) old->ReplaceAllUsesWith(narrow);
    computation.RemoveDeadInstructions();
    return b.status();
  }

  bool changed() const {
    return std::ranges::any_of(
        outcomes_, [](const auto& each) { return each.bytes_after < each.bytes_before; });
  }

  void Tell() const {
    narrowing_.note(Report(outcomes_));
    for (const std::string& pattern : narrowing_.exceptions) {
      if (!matched_.contains(pattern))
        narrowing_.note(Concat("no weight is named ", Quoted(pattern)));
    }
  }

 private:
  bool IsExcepted(const Weight& weight) {
    std::vector<std::string> names = {weight.constant->name()};
    for (Op user : weight.users) {
      if (user->source() != nullptr) names.push_back(user->source()->op_name);
    }
    bool is_excepted = false;
    for (const std::string& pattern : narrowing_.exceptions) {
      for (const std::string& name : names) {
        if (fnmatch(pattern.c_str(), name.c_str(), 0) != 0) continue;
        matched_.insert(pattern);
        is_excepted = true;
      }
    }
    return is_excepted;
  }

  // Null if it stays as it is.
  absl::StatusOr<Op> Narrow(Builder& b, const Weight& weight, bool is_sensitive) {
    const Value value = {&b, weight.value};
    const int64_t elements = KnownValue::Of(value.op)->layers() * value.shape().element_count();
    const int64_t bytes = elements * ByteWidth(value.type());
    WeightOutcome& outcome = outcomes_.emplace_back(
        WeightOutcome{weight.constant->name(), value.shape(), "kept", bytes, bytes});
    if (IsExcepted(weight)) {
      outcome.format = "kept by name";
      return nullptr;
    }
    if (narrowing_.codes && weight.last_depth >= kLeastNarrowedDepth) {
      const bool takes_nibbles =
          narrowing_.codes == kS4 && !is_sensitive && weight.last_depth % kNibbleGroup == 0;
      const int64_t group = takes_nibbles ? kNibbleGroup : weight.depth;
      const ElementType type = takes_nibbles ? kS4 : kS8;
      outcome.format = Concat("int", BitWidth(type), " in groups of ", group);
      outcome.bytes_after = elements * BitWidth(type) / 8 + elements / group * ByteWidth(kBF16);
      return AsCodes(value, weight, type, group, outcome.error);
    }
    if (!narrowing_.allows_bf16 || value.type() != kF32) return nullptr;
    outcome.format = "bf16";
    outcome.bytes_after = bytes / 2;
    KILN_RETURN_IF_ERROR(ForEachLayer(value, weight, [](const Literal&) {}));
    KILN_ASSIGN_OR_RETURN(const Op stored, Precompute(b, Convert(value, kBF16).op));
    return b.Convert(stored, kF32);
  }

  const Narrowing& narrowing_;
  std::set<std::string> matched_;
  std::vector<WeightOutcome> outcomes_;
};

}  // namespace

absl::StatusOr<bool> Quantize(HloModule& module, const Narrowing& narrowing) {
  if (!narrowing.is_wanted()) return false;
  Quantizer quantizer(narrowing);
  for (HloComputation* computation : Computations(module))
    KILN_RETURN_IF_ERROR(quantizer.Run(*computation));
  if (narrowing.note) quantizer.Tell();
  return quantizer.changed();
}

}  // namespace kiln
