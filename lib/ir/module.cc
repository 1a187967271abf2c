#include "kiln/module.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "kiln/computation.h"

namespace kiln {
namespace {

// What the computation's instructions call, last first, with repeats.
std::vector<HloComputation*> CalleesInReverse(const HloComputation& computation) {
  std::vector<HloComputation*> callees;
  for (const HloInstruction* instruction : computation.PostOrder()) {
    callees.insert(callees.end(), instruction->callees().begin(), instruction->callees().end());
  }
  return {callees.rbegin(), callees.rend()};
}

}  // namespace

HloModule::HloModule(std::string name) : name_(std::move(name)) {}
HloModule::~HloModule() = default;

std::vector<Shape> HloModule::parameter_shapes() const {
  std::vector<Shape> shapes;
  if (entry() == nullptr) return shapes;
  for (const HloInstruction* parameter : entry()->parameters())
    shapes.push_back(parameter->shape());
  return shapes;
}

const Shape& HloModule::result_shape() const {
  static const Shape nothing = Shape::Tuple({});
  return entry() != nullptr ? entry()->root()->shape() : nothing;
}

std::unique_ptr<HloModule> HloModule::Clone() const {
  auto clone = std::make_unique<HloModule>(name());
  clone->alias_config() = alias_config();
  clone->symbolic_shapes() = symbolic_shapes();
  clone->set_keeps_denormals(keeps_denormals());
  absl::flat_hash_map<const HloComputation*, HloComputation*> copies;
  for (const HloComputation* original : Computations(*this)) {
    HloComputation* copy = clone->AddClone(*original);
    copies[original] = copy;
    for (HloInstruction* instruction : copy->PostOrder()) {
      for (size_t i = 0; i < instruction->callees().size(); ++i) {
        instruction->set_callee(i, copies[instruction->callee(i)]);
      }
    }
  }
  clone->set_entry(copies[entry()]);
  return clone;
}

HloComputation* HloModule::AddComputation(std::string_view name) {
  return computations_.emplace_back(new HloComputation(*this, std::string(name))).get();
}

HloComputation* HloModule::AddClone(const HloComputation& original) {
  HloComputation* clone = AddComputation(original.name());
  std::vector<HloInstruction*> copies(original.id_limit());
  auto copies_of = [&](std::vector<HloInstruction*> instructions) {
    for (HloInstruction*& instruction : instructions) instruction = copies[instruction->id()];
    return instructions;
  };
  for (const HloInstruction* instruction : original.PostOrder()) {
    HloInstruction* copy = clone->AddClone(*instruction, copies_of(instruction->operands()));
    copy->set_control_predecessors(copies_of(instruction->control_predecessors()));
    copies[instruction->id()] = copy;
  }
  clone->set_root(copies[original.root()->id()]);
  clone->set_schedule(copies_of(original.schedule()));
  return clone;
}

bool HloModule::RemoveDeadComputations() {
  const std::vector<HloComputation*> reached = Computations(*this);
  const absl::flat_hash_set<const HloComputation*> live(reached.begin(), reached.end());
  auto is_dead = [&](const auto& computation) { return !live.contains(computation.get()); };
  return std::erase_if(computations_, is_dead) > 0;
}

std::vector<HloComputation*> Computations(const HloModule& module) {
  std::vector<HloComputation*> order;
  absl::flat_hash_set<const HloComputation*> seen;
  // Each computation being visited, with the callees still to visit.
  std::vector<std::pair<HloComputation*, std::vector<HloComputation*>>> stack;
  auto visit = [&](HloComputation* computation) {
    if (computation == nullptr || !seen.insert(computation).second) return;
    stack.emplace_back(computation, CalleesInReverse(*computation));
  };
  visit(module.entry());
  while (!stack.empty()) {
    auto& [computation, callees] = stack.back();
    if (callees.empty()) {
      order.push_back(computation);
      stack.pop_back();
    } else {
      HloComputation* callee = callees.back();
      callees.pop_back();
      visit(callee);
    }
  }
  return order;
}

}  // namespace kiln
