#include "buffers/entry_aliases.h"

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <utility>

#include "ir/dims.h"

namespace kiln {
namespace {

// The leaves of a shape in order, which is also the order of their indices.
class LeafNumbers {
 public:
  explicit LeafNumbers(const Shape& shape) : indices_(shape.LeafIndices()) {}

  const ShapeIndex& index(int64_t leaf) const { return indices_[leaf]; }
  int64_t Of(const ShapeIndex& index) const {
    return std::lower_bound(indices_.begin(), indices_.end(), index) - indices_.begin();
  }
  int64_t Of(int64_t element, const ShapeIndex& index) const {
    return Of(Join(ShapeIndex{element}, index));
  }

 private:
  std::vector<ShapeIndex> indices_;
};

class DonorPairing {
 public:
  DonorPairing(HloModule& module, const AliasAnalysis& aliases)
      : config_(module.alias_config()),
        flow_(*module.entry()),
        heads_(aliases.ChainHeads(flow_)),
        parameters_(Shape::Tuple(module.parameter_shapes())),
        result_(module.result_shape()),
        argument_numbers_(parameters_),
        result_numbers_(result_),
        is_offered_(flow_.parameters().size()),
        is_paired_(flow_.results().size()) {
    for (const auto& donor : config_.donors) is_offered_[ArgumentOf(donor)] = true;
    for (const MemoryPlan::Alias& alias : LeafAliases(module)) {
      is_offered_[alias.argument] = false;
      is_paired_[alias.result] = true;
    }
    const SymbolicShapes& symbolic = module.symbolic_shapes();
    for (const auto& [argument, array] : symbolic.arguments) is_offered_[argument] = false;
    for (const auto& [result, array] : symbolic.results) is_paired_[result] = true;
    std::fill_n(is_offered_.rbegin(), symbolic.symbols.size(), false);
  }

  void Run() {
    const std::vector<ValueView>& results = flow_.results();
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      if (flow_.IsWhole(results[i])) TryPair(i, results[i].value);
    }
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      if (flow_.IsWhole(results[i])) PairWithOverwritten(i, heads_[results[i].value]);
    }
    PairInOrder([](const Shape& shape) { return shape.ToString(); });
    PairInOrder([](const Shape& shape) { return std::to_string(shape.byte_size()); });
    std::erase_if(config_.donors,
                  [&](const auto& donor) { return !is_offered_[ArgumentOf(donor)]; });
  }

 private:
  int64_t ArgumentOf(const InputOutputAliasConfig::Donor& donor) const {
    return argument_numbers_.Of(donor.parameter, donor.parameter_index);
  }

  void PairWithOverwritten(int64_t result, int64_t head) {
    const HloValue& value = flow_.value(head);
    const auto* fusion = value.definer->attrs_if<FusionAttrs>();
    if (fusion == nullptr) return;
    for (const BufferPair& pair : fusion->may_overwrite) {
      const ValueView& operand = flow_.inputs(*value.definer)[pair.operand];
      if (pair.result == value.leaf && flow_.IsWhole(operand)) TryPair(result, operand.value);
    }
  }

  // Pairs donors with the results that have the same key, first with first.
  void PairInOrder(std::string (*key)(const Shape&)) {
    std::map<std::string, std::deque<int64_t>> offers;
    const std::vector<Shape> arguments = parameters_.Leaves(), results = result_.Leaves();
    for (int64_t i = 0; i < std::ssize(arguments); ++i) {
      if (is_offered_[i]) offers[key(arguments[i])].push_back(i);
    }
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      const auto found = offers.find(key(results[i]));
      if (is_paired_[i] || found == offers.end() || found->second.empty()) continue;
      Pair(i, found->second.front());
      found->second.pop_front();
    }
  }

  // Pairs `result` with the donor in whose buffer `value` is, if both are free.
  void TryPair(int64_t result, int64_t value) {
    const int64_t argument = flow_.value(heads_[value]).parameter_leaf;
    if (argument != kNoIndex && is_offered_[argument] && !is_paired_[result] &&
        flow_.value(value).size == flow_.results()[result].size) {
      Pair(result, argument);
    }
  }

  void Pair(int64_t result, int64_t argument) {
    const ShapeIndex& index = argument_numbers_.index(argument);
    config_.aliases.push_back({.result_index = result_numbers_.index(result),
                               .parameter = index[0],
                               .parameter_index = ShapeIndex(index.begin() + 1, index.end())});
    is_offered_[argument] = false;
    is_paired_[result] = true;
  }

  InputOutputAliasConfig& config_;
  const Dataflow flow_;
  const std::vector<int64_t> heads_;
  const Shape parameters_, result_;
  const LeafNumbers argument_numbers_, result_numbers_;
  std::vector<bool> is_offered_, is_paired_;
};

}  // namespace

void PairDonors(HloModule& module, const AliasAnalysis& aliases) {
  if (!module.alias_config().donors.empty()) DonorPairing(module, aliases).Run();
}

std::vector<MemoryPlan::Alias> LeafAliases(const HloModule& module) {
  const LeafNumbers arguments(Shape::Tuple(module.parameter_shapes()));
  const LeafNumbers results(module.result_shape());
  std::vector<MemoryPlan::Alias> aliases;
  for (const InputOutputAliasConfig::Alias& alias : module.alias_config().aliases) {
    aliases.push_back({results.Of(alias.result_index),
                       arguments.Of(alias.parameter, alias.parameter_index), alias.must_alias});
  }
  return aliases;
}

}  // namespace kiln
