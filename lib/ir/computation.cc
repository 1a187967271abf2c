#include "kiln/computation.h"

#include "absl/container/flat_hash_set.h"
#include "ir/check.h"
#include "ir/status.h"

namespace kiln {
namespace {

bool HasOwnSideEffect(const HloInstruction& instruction) {
  if (IsCheck(instruction)) return !AlwaysHolds(instruction);
  const auto* custom_call = instruction.attrs_if<CustomCallAttrs>();
  return custom_call != nullptr ? custom_call->has_side_effect
                                : HasSideEffect(instruction.opcode());
}

// Input `i`, counting operands and then control predecessors, or null past the last.
HloInstruction* InputOf(const HloInstruction& instruction, size_t i) {
  if (i < instruction.operands().size()) return instruction.operand(i);
  const std::vector<HloInstruction*>& control = instruction.control_predecessors();
  i -= instruction.operands().size();
  return i < control.size() ? control[i] : nullptr;
}

}  // namespace

HloComputation::HloComputation(HloModule& module, std::string name)
    : module_(&module), name_(std::move(name)) {}

HloInstruction* HloComputation::Add(Opcode opcode, Shape shape,
                                    std::vector<HloInstruction*> operands, Attrs attrs,
                                    std::vector<HloComputation*> callees) {
  auto* added = new HloInstruction();
  added->id_ = id_limit();
  instructions_.emplace_back(added);
  ++count_;
  schedule_.clear();

  added->opcode_ = opcode;
  added->parent_ = this;
  added->shape_ = std::move(shape);
  added->name_ = Name(opcode);
  added->attrs_ = std::move(attrs);
  added->callees_ = std::move(callees);
  added->SetOperands(std::move(operands));
  if (opcode == Opcode::kParameter) {
    const int64_t number = added->attrs<IndexAttrs>().index;
    if (number >= std::ssize(parameters_)) parameters_.resize(number + 1);
    parameters_[number] = added;
  }
  return added;
}

HloInstruction* HloComputation::AddParameter(Shape shape) {
  return Add(Opcode::kParameter, std::move(shape), {}, IndexAttrs{std::ssize(parameters_)});
}

HloInstruction* HloComputation::AddClone(const HloInstruction& original,
                                         std::vector<HloInstruction*> operands) {
  HloInstruction* clone = Add(original.opcode(), original.shape(), std::move(operands),
                              original.attrs(), original.callees());
  clone->name_ = original.name_;
  clone->source_ = original.source_;
  return clone;
}

HloInstruction* HloComputation::AddInlined(const HloComputation& callee,
                                           const std::vector<HloInstruction*>& arguments) {
  std::vector<HloInstruction*> copies(callee.id_limit());
  for (const HloInstruction* original : callee.PostOrder()) {
    if (original->is(Opcode::kParameter)) {
      copies[original->id()] = arguments[original->attrs<IndexAttrs>().index];
      continue;
    }
    std::vector<HloInstruction*> operands = original->operands();
    for (HloInstruction*& operand : operands) operand = copies[operand->id()];
    copies[original->id()] = AddClone(*original, std::move(operands));
  }
  return copies[callee.root()->id()];
}

void HloComputation::Remove(HloInstruction* instruction) {
  KILN_CHECK(instruction->parent_ == this);
  for (const auto& [user, operand] : std::vector(instruction->uses()))
    user->SetOperand(operand, nullptr);
  if (instruction == root_) root_ = nullptr;
  if (instruction->is(Opcode::kParameter)) {
    const int64_t number = instruction->attrs<IndexAttrs>().index;
    parameters_.erase(parameters_.begin() + number);
    for (int64_t i = number; i < std::ssize(parameters_); ++i) {
      parameters_[i]->mutable_attrs<IndexAttrs>().index = i;
    }
  }
  instruction->SetOperands({});
  instructions_[instruction->id()].reset();
  --count_;
  schedule_.clear();
}

bool HloComputation::RemoveDeadInstructions() {
  const int64_t count_before = count_;
  const std::vector<HloInstruction*> order = PostOrder();
  // Users come first, so each instruction is seen after all that could keep it alive.
  std::vector<bool> is_control_predecessor(id_limit());
  for (auto it = order.rbegin(); it != order.rend(); ++it) {
    HloInstruction* instruction = *it;
    if (instruction->uses().empty() && instruction != root_ &&
        !instruction->is(Opcode::kParameter) && !is_control_predecessor[instruction->id()] &&
        !HasSideEffect(*instruction)) {
      Remove(instruction);
      continue;
    }
    for (HloInstruction* before : instruction->control_)
      is_control_predecessor[before->id()] = true;
  }
  return count_ != count_before;
}

std::vector<HloInstruction*> HloComputation::PostOrder() const {
  std::vector<HloInstruction*> order;
  order.reserve(count_);
  std::vector<bool> seen(instructions_.size());
  std::vector<std::pair<HloInstruction*, size_t>> stack;  // With the next input to look at.
  // The verifier calls this too, so cycles and inputs from elsewhere must do no harm.
  auto visit = [&](HloInstruction* instruction) {
    if (instruction->parent_ != this || seen[instruction->id()]) return;
    seen[instruction->id()] = true;
    stack.emplace_back(instruction, 0);
  };
  for (const std::unique_ptr<HloInstruction>& start : instructions_) {
    if (start != nullptr) visit(start.get());
    while (!stack.empty()) {
      auto& [instruction, next] = stack.back();
      if (HloInstruction* input = InputOf(*instruction, next++)) {
        visit(input);
      } else {
        order.push_back(instruction);
        stack.pop_back();
      }
    }
  }
  return order;
}

bool HasSideEffect(const HloInstruction& instruction) {
  if (HasOwnSideEffect(instruction)) return true;
  std::vector<HloComputation*> pending = instruction.callees();
  absl::flat_hash_set<const HloComputation*> seen;
  while (!pending.empty()) {
    const HloComputation* computation = pending.back();
    pending.pop_back();
    if (!seen.insert(computation).second) continue;
    for (const HloInstruction* inner : computation->PostOrder()) {
      if (HasOwnSideEffect(*inner)) return true;
      pending.insert(pending.end(), inner->callees().begin(), inner->callees().end());
    }
  }
  return false;
}

}  // namespace kiln
