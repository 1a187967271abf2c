#include "cpu/plugins/candidate.h"

#include <algorithm>
#include <functional>
#include <map>
#include <span>

#include "absl/strings/str_join.h"
#include "analysis/contraction.h"
#include "analysis/work.h"
#include "cpu/cost.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/computation.h"

namespace kiln::cpu {
namespace {

constexpr size_t kLongestChain = 32;
constexpr int kMostViews = 4;

using NamedNumbers = std::vector<std::pair<const char*, Dims>>;

bool IsPlainElementwise(const HloInstruction& op) {
  return IsElementwise(op.opcode()) && (op.attrs_if<NoAttrs>() || op.attrs_if<CompareAttrs>());
}

NamedNumbers AttributesOf(const HloInstruction& op) {
  if (const auto* compare = op.attrs_if<CompareAttrs>()) {
    return {{"direction", {static_cast<int64_t>(compare->direction)}},
            {"total_order", {compare->total_order}}};
  }
  if (const auto* dot = op.attrs_if<DotAttrs>()) {
    return {{"lhs_batch", dot->lhs_batch},
            {"rhs_batch", dot->rhs_batch},
            {"lhs_contracting", dot->lhs_contracting},
            {"rhs_contracting", dot->rhs_contracting}};
  }
  const auto* a = op.attrs_if<ConvolutionAttrs>();
  if (a == nullptr) return {};
  const auto column = [&](auto field) {
    Dims values;
    for (const WindowDim& dim : a->window) values.push_back(dim.*field);
    return values;
  };
  return {{"input_dims", Join(Dims{a->input_batch, a->input_feature}, a->input_spatial)},
          {"kernel_dims",
           Join(Dims{a->kernel_output_feature, a->kernel_input_feature}, a->kernel_spatial)},
          {"output_dims", Join(Dims{a->output_batch, a->output_feature}, a->output_spatial)},
          {"stride", column(&WindowDim::stride)},
          {"pad_low", column(&WindowDim::pad_low)},
          {"pad_high", column(&WindowDim::pad_high)},
          {"lhs_dilate", column(&WindowDim::base_dilation)},
          {"rhs_dilate", column(&WindowDim::window_dilation)},
          {"rhs_reversal", column(&WindowDim::reversed)},
          {"feature_group_count", {a->feature_groups}},
          {"batch_group_count", {a->batch_groups}}};
}

// The array that `x` is a view of, and where `x`'s dimensions step in it.
std::pair<Op, Dims> LookThrough(Op x, int views = kMostViews) {
  if (views == 0 || (!x->is(Opcode::kBroadcast) && !x->is(Opcode::kTranspose)))
    return {x, Strides(x->dims())};
  const auto [source, steps] = LookThrough(x->operand(0), views - 1);
  const Dims& dims = x->attrs<DimsAttrs>().dims;
  if (x->is(Opcode::kTranspose)) return {source, Pick(steps, dims)};
  Dims strides(x->dims().size());
  for (size_t i = 0; i < dims.size(); ++i) strides[dims[i]] = steps[i];
  return {source, strides};
}

std::string List(const int64_t* values, int64_t count) {
  return absl::StrJoin(values, values + count, ",");
}

}  // namespace

bool Candidate::CanStartAt(const HloInstruction& op) {
  return IsContraction(op) || IsPlainElementwise(op);
}

Candidate::Candidate(Op first, const Machine& machine) {
  Add(first, machine);
  while (chain_.size() < kLongestChain && !chain_.back()->IsRoot()) {
    const auto& uses = chain_.back()->uses();
    const auto is_other = [&](const auto& use) { return use.user != uses[0].user; };
    if (uses.empty() || std::ranges::any_of(uses, is_other) || !IsPlainElementwise(*uses[0].user))
      break;
    Add(uses[0].user, machine);
  }
}

kiln_plugin_array Candidate::ArrayOf(const Shape& shape, Dims strides) {
  // The names of types and ops are string literals.
  return {Name(shape.type()).data(),  // NOLINT(bugprone-suspicious-stringview-data-usage)
          shape.rank(), Keep(shape.dims()).data(), Keep(std::move(strides)).data(), -1};
}

kiln_plugin_array Candidate::Operand(Op x) {
  if (!chain_.empty() && x == chain_.back()) return ops_.back().result;
  const auto [source, strides] = LookThrough(x);
  kiln_plugin_array array = ArrayOf(x->shape(), strides);
  array.input = std::ranges::find(inputs_, source) - inputs_.begin();
  if (array.input == std::ssize(inputs_)) inputs_.push_back(source);
  if (const auto* constant = source->attrs_if<ConstantAttrs>())
    array.constant = constant->literal.bytes().data();
  return array;
}

void Candidate::Add(Op op, const Machine& machine) {
  auto& operands = operands_.emplace_back();
  for (Op x : op->operands()) operands.push_back(Operand(x));
  auto& attributes = attributes_.emplace_back();
  for (const auto& [name, values] : AttributesOf(*op))
    attributes.push_back({name, Keep(values).data(), std::ssize(values)});
  // A core finishes two vectors of multiply-adds in a cycle.
  const double scalar_cycles =
      IsContraction(*op) ? WorkOf(*op).flops / 4 : OpCycles(*op) * op->shape().element_count();
  ops_.push_back({Name(op->opcode()).data(),  // NOLINT(bugprone-suspicious-stringview-data-usage)
                  operands.data(), std::ssize(operands), ArrayOf(op->shape(), Strides(op->dims())),
                  attributes.data(), std::ssize(attributes), scalar_cycles / NativeLanes(machine)});
  chain_.push_back(op);
  inputs_up_to_.push_back(std::ssize(inputs_));
}

double Candidate::Cycles(int64_t count) const {
  double cycles = 0;
  for (int64_t i = 0; i < count; ++i) cycles += ops_[i].cycles;
  return cycles;
}

std::string Candidate::Description() const {
  std::vector<std::string> words;
  for (const kiln_plugin_op& op : ops_) {
    words.push_back(Concat(op.opcode, ":", op.result.type));
    for (const kiln_plugin_array& x : std::span(op.operands, op.operand_count)) {
      words.push_back(x.input < 0
                          ? "_"
                          : Concat(x.constant ? "const:" : "", x.type, "[", List(x.dims, x.rank),
                                   "]{", List(x.strides, x.rank), "}"));
    }
    for (const kiln_plugin_attribute& each : std::span(op.attributes, op.attribute_count))
      words.push_back(Concat(each.name, "=", List(each.values, each.count)));
  }
  return absl::StrJoin(words, " ");
}

std::unique_ptr<HloModule> Candidate::AsModule() const {
  auto module = std::make_unique<HloModule>("candidate");
  HloComputation* entry = module->AddComputation("candidate");
  std::map<Op, Op> copies;
  for (Op x : inputs_)
    copies[x] =
        x->is(Opcode::kConstant) ? entry->AddClone(*x, {}) : entry->AddParameter(x->shape());
  const std::function<Op(Op)> copy = [&](Op x) {
    if (copies.contains(x)) return copies[x];
    Ops operands = x->operands();
    for (Op& operand : operands) operand = copy(operand);
    return copies[x] = entry->AddClone(*x, operands);
  };
  entry->set_root(copy(chain_.back()));
  module->set_entry(entry);
  return module;
}

}  // namespace kiln::cpu
