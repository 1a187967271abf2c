#include "buffers/sharing.h"

#include <algorithm>
#include <utility>

#include "analysis/views.h"

namespace kiln {

Sharing::Sharing(const HloComputation& computation, Homes homes, const AliasAnalysis& aliases)
    : flow_(computation),
      homes_(std::move(homes)),
      heads_(aliases.ChainHeads(flow_)),
      is_home_(heads_.size()),
      stays_home_(heads_.size()) {
  std::vector<int64_t> previous(heads_.size(), kNoIndex), tails(heads_.size());
  for (int64_t value = 0; value < std::ssize(heads_); ++value) {
    tails[heads_[value]] = value;
    const int64_t input = aliases.UpdatedInput(flow_.value(value));
    if (input == kNoIndex) continue;
    previous[value] = flow_.inputs(*flow_.value(value).definer)[input].value;
    updates_.push_back({previous[value], value, input});
  }
  FindResultChains(previous, tails);
}

void Sharing::FindResultChains(const std::vector<int64_t>& previous,
                               const std::vector<int64_t>& tails) {
  std::vector<bool> is_taken(heads_.size());
  for (int64_t result = 0; result < std::ssize(homes_); ++result) {
    const ValueView& view = flow_.results()[result];
    if (homes_[result] == kAnywhere || view.value == kNoIndex) continue;
    const int64_t home = homes_[result] >= 0 ? flow_.parameters()[homes_[result]].value : kNoIndex;
    if (home != kNoIndex) is_home_[home] = true;

    const int64_t first = heads_[view.value];
    if (first == home && flow_.IsWhole(view)) {
      for (int64_t value = view.value; value != home; value = previous[value]) {
        stays_home_[value] = true;
      }
      continue;
    }
    const HloInstruction& definer = *flow_.value(first).definer;
    if (!flow_.IsWhole(view) || is_taken[first] || definer.is(Opcode::kParameter) ||
        definer.is(Opcode::kConstant) || (home != kNoIndex && !CanReplace(first, tails[home]))) {
      stray_results_.push_back(result);
      continue;
    }
    is_taken[first] = true;
    if (home != kNoIndex) homecomings_.push_back({tails[home], first, result});
  }
}

bool Sharing::CanReplace(int64_t value, int64_t old_value) const {
  const HloInstruction* writer = flow_.value(value).definer;
  const HloValue& old = flow_.value(old_value);
  if (old.definer == writer) return false;
  return std::none_of(old.reads.begin(), old.reads.end(),
                      [&](const ValueRead& read) { return read.reader == writer; }) ||
         MayOverwrite(flow_, value, old_value);
}

bool Sharing::IsReadOnly(int64_t value) const {
  const HloInstruction& definer = *flow_.value(value).definer;
  return definer.is(Opcode::kConstant) || (definer.is(Opcode::kParameter) && !is_home_[value]);
}

bool Sharing::IsHandedBack(int64_t value) const {
  return flow_.value(value).definer->is(Opcode::kWhile) && heads_[value] == value;
}

OrderWish Sharing::Wish(const Overwrite& overwrite) const {
  const HloValue& old = flow_.value(overwrite.old_value);
  const HloInstruction* writer = flow_.value(overwrite.new_value).definer;
  OrderWish wish{.before = {old.definer->id()}, .after = writer->id(), .cost = old.size};
  for (const ValueRead& read : old.reads) {
    if (read.reader != nullptr && read.reader != writer) wish.before.push_back(read.reader->id());
  }
  return wish;
}

Precedence Sharing::PrecedenceOfUpdates() const {
  Precedence graph(flow_.computation());
  for (const Overwrite& update : updates_) Grant(Wish(update), graph);
  return graph;
}

void Grant(const OrderWish& wish, Precedence& graph) {
  for (int64_t before : wish.before) graph.AddEdge(before, wish.after);
}

}  // namespace kiln
