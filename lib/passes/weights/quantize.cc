#include "passes/weights/quantize.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "analysis/call_graph.h"
#include "analysis/contraction.h"
#include "analysis/index_map.h"
#include "analysis/thresholds.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/formula.h"
#include "passes/masks.h"
#include "passes/weights/known.h"
#include "passes/weights/rounding.h"

namespace kiln {
namespace {

using enum ElementType;
using formula::Value;

struct Weight {
  Op value;
  // The constant that it is a view of.
  Op constant;
  // Its dimensions, with those that a scale may span last, and how many elements those hold.
  Dims order;
  int64_t depth, last_depth;
  Ops users;
  // Too thin for integers to gain.
  bool is_thin = false;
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
  if (const auto* gather = user->attrs_if<GatherAttrs>()) {
    depth = Complement(rank, Join(gather->start_index_map, gather->operand_batching_dims));
  } else if (const auto* dot = user->attrs_if<DotAttrs>()) {
    depth = side == 0 ? dot->lhs_contracting : dot->rhs_contracting;
  } else {
    depth = DepthDims(*user);
  }
  weight.order = Join(Complement(rank, depth), depth);
  weight.depth = Product(Pick(value->dims(), depth));
  weight.last_depth = depth.empty() ? 1 : value->dims()[depth.back()];
  weight.is_thin = weight.last_depth < kLeastNarrowedDepth;
  return weight;
}

// In the order of their first uses, but for tables, which come last: a product has the say on how a
// weight is grouped.
std::vector<Weight> WeightsIn(HloComputation& computation) {
  std::vector<Weight> weights;
  std::map<Op, size_t> places;
  for (const bool takes_tables : {false, true}) {
    for (Op op : computation.PostOrder()) {
      if (takes_tables ? !op->is(Opcode::kGather) : !IsContraction(*op)) continue;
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

  bool changed() const { return narrowed_ > 0; }

  std::string Report() const {
    std::string report = absl::StrFormat("narrowed %d weight%s, from %d to %d bytes", narrowed_,
                                         narrowed_ == 1 ? "" : "s", bytes_before_, bytes_after_);
    if (lines_.empty()) {
      report +=
          Concat("; no dot, convolution or lookup has a float constant of ", kFewestNarrowedWeights,
                 " elements or more, and --weights makes constants of parameters");
    }
    for (const std::string& pattern : narrowing_.exceptions) {
      if (!matched_.contains(pattern)) report += Concat("; no weight is named ", Quoted(pattern));
    }
    return report + lines_;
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
    const Op value = weight.value;
    absl::StrAppend(&lines_, "\n  ", absl::CHexEscape(weight.constant->name()), " ",
                    value->shape().ToString(), ": ");
    const bool takes_codes = narrowing_.codes && !weight.is_thin;
    const bool is_excepted = IsExcepted(weight);
    if (is_excepted || !(takes_codes || (narrowing_.allows_bf16 && value->type() == kF32))) {
      lines_ += is_excepted ? "kept by name" : narrowing_.codes ? "kept, as it is thin" : "kept";
      return nullptr;
    }
    const bool takes_nibbles =
        narrowing_.codes == kS4 && !is_sensitive && weight.last_depth % kNibbleGroup == 0;
    const ElementType type = !takes_codes ? kBF16 : takes_nibbles ? kS4 : kS8;
    static const int64_t g8 = getenv("QG") ? atoi(getenv("QG")) : 0;
    const int64_t group = type == kS4                    ? kNibbleGroup
                          : g8 && weight.depth % g8 == 0 ? g8
                                                         : weight.depth;

    const Value ordered = Transpose(Convert(Value{&b, value}, kF32), weight.order);
    const Dims groups = {value->shape().element_count() / group, group};
    const Op source = Reshape(ordered, groups).op;
    const Dims dims = ordered.dims();
    const std::optional<KnownValue> known = KnownValue::Of(source);
    KILN_CHECK(known.has_value());
    std::vector<Literal> codes, scales;
    double squares = 0, squared_error = 0;
    for (int64_t layer = 0; layer < known->layers(); ++layer) {
      KILN_ASSIGN_OR_RETURN(const Literal numbers, known->At(layer));
      const auto bad =
          std::ranges::find_if_not(numbers.data<float>(), [](float x) { return std::isfinite(x); });
      if (bad != numbers.data<float>().end()) {
        return At(*weight.users[0],
                  InvalidArgument("the weight ", Quoted(weight.constant->name()), " holds ",
                                  absl::StrCat(*bad),
                                  ", which cannot be narrowed; name it in --quantize-except"));
      }
      if (type == kBF16) continue;
      const Rounded rounded =
          RoundGroups(numbers, type, value->type() == kF16 ? 65504 : 0x1.fep127);
      codes.push_back(rounded.codes);
      scales.push_back(rounded.scales);
      squares += rounded.squares;
      squared_error += rounded.squared_error;
    }

    const int64_t elements = known->layers() * Product(groups);
    ++narrowed_;
    bytes_before_ += elements * ByteWidth(value->type());
    bytes_after_ += elements * BitWidth(type) / 8;
    if (type == kBF16) {
      lines_ += "bf16";
      KILN_ASSIGN_OR_RETURN(const Op stored, Precompute(b, b.Convert(value, kBF16)));
      return b.Convert(stored, kF32);
    }
    bytes_after_ += elements / group * ByteWidth(kBF16);
    absl::StrAppendFormat(&lines_, "int%d in groups of %d, %.2f%% off", BitWidth(type), group,
                          squares > 0 ? 100 * std::sqrt(squared_error / squares) : 0);
    const Value scale = Broadcast(Convert(Value{&b, known->Store(b, scales)}, kF32), groups, {0});
    const Value product = Convert(Value{&b, known->Store(b, codes)}, kF32) * scale;
    return Convert(Transpose(Reshape(product, dims), InversePermutation(weight.order)),
                   value->type())
        .op;
  }

  const Narrowing& narrowing_;
  std::set<std::string> matched_;
  std::string lines_;
  int64_t narrowed_ = 0, bytes_before_ = 0, bytes_after_ = 0;
};

}  // namespace

absl::StatusOr<bool> Quantize(HloModule& module, const Narrowing& narrowing) {
  if (!narrowing.is_wanted()) return false;
  Quantizer quantizer(narrowing);
  for (HloComputation* computation : Computations(module))
    KILN_RETURN_IF_ERROR(quantizer.Run(*computation));
  if (narrowing.note) narrowing.note(quantizer.Report());
  return quantizer.changed();
}

}  // namespace kiln
