#include "kiln/instruction.h"

#include <algorithm>

#include "ir/status.h"
#include "kiln/computation.h"

namespace kiln {

std::vector<HloInstruction*> HloInstruction::Users() const {
  std::vector<HloInstruction*> users;
  users.reserve(uses_.size());
  for (const Use& use : uses_) users.push_back(use.user);
  std::sort(users.begin(), users.end(), [](auto* a, auto* b) { return a->id() < b->id(); });
  users.erase(std::unique(users.begin(), users.end()), users.end());
  return users;
}

bool HloInstruction::IsRoot() const { return parent_->root() == this; }

void HloInstruction::SetOperand(int64_t i, HloInstruction* operand) {
  if (HloInstruction* old = operands_[i]) {
    // The old operand's last use fills the gap.
    const Use last = old->uses_.back();
    old->uses_[use_positions_[i]] = last;
    last.user->use_positions_[last.operand] = use_positions_[i];
    old->uses_.pop_back();
  }
  operands_[i] = operand;
  if (operand != nullptr) {
    use_positions_[i] = std::ssize(operand->uses_);
    operand->uses_.push_back({this, i});
  }
}

void HloInstruction::SetOperands(std::vector<HloInstruction*> operands) {
  for (int64_t i = 0; i < operand_count(); ++i) SetOperand(i, nullptr);
  operands_.resize(operands.size());
  use_positions_.resize(operands.size());
  for (int64_t i = 0; i < operand_count(); ++i) SetOperand(i, operands[i]);
}

void HloInstruction::ReplaceAllUsesWith(HloInstruction* replacement) {
  if (replacement == this) return;
  for (const Use& use : std::vector<Use>(uses_)) {
    if (use.user != replacement) use.user->SetOperand(use.operand, replacement);
  }
  if (IsRoot()) parent_->set_root(replacement);
  if (replacement != nullptr && replacement->source_ == nullptr) replacement->source_ = source_;
}

absl::Status At(const HloInstruction& instruction, const absl::Status& status) {
  return AtInstruction(instruction.name(), instruction.parent().name(), status);
}

}  // namespace kiln
