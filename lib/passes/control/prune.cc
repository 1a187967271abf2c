#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/dims.h"
#include "passes/control/rebuild.h"
#include "passes/passes.h"

namespace kiln {
namespace {

// Finds the elements of a callee's parameter that some of its values, and its side effects, need.
class Demand {
 public:
  explicit Demand(const HloComputation& callee)
      : visited_(callee.id_limit()), needed_(ElementCount(callee.parameter(0)->shape())) {
    for (Op x : callee.PostOrder()) {
      if (HasSideEffect(*x)) Need(x);
    }
  }

  void Need(Op value) {
    for (Ops pending = {value}; !pending.empty();) {
      Op x = pending.back();
      pending.pop_back();
      if (visited_[x->id()]) continue;
      visited_[x->id()] = true;
      if (const std::optional<int64_t> element = ParameterElement(*x)) NeedElement(*element);
      pending.insert(pending.end(), x->operands().begin(), x->operands().end());
    }
  }

  void NeedElement(int64_t element) {
    if (!needed_[element]) found_.push_back(element);
    needed_[element] = true;
  }

  // In the order they were found.
  const Dims& elements() const { return found_; }

 private:
  std::vector<bool> visited_, needed_;
  Dims found_;
};

Dims SortedOnce(Dims elements) {
  std::sort(elements.begin(), elements.end());
  elements.erase(std::unique(elements.begin(), elements.end()), elements.end());
  return elements;
}

// The value outside that an element of the op's result always equals, or null.
Op HandedThrough(const HloInstruction& op, int64_t element) {
  if (op.is(Opcode::kWhile))
    return IsInvariant(op, element) ? Element(op.operand(0), element) : nullptr;
  Op common = nullptr;
  for (size_t i = 0; i < op.callees().size(); ++i) {
    const std::optional<int64_t> source = ParameterElement(*Element(op.callee(i)->root(), element));
    if (!source) return nullptr;
    Op value = Element(op.operand(1 + i), *source);
    if (common && value != common) return nullptr;
    common = value;
  }
  return common;
}

bool IsUsed(Op x) { return !x->uses().empty() || x->IsRoot(); }

bool BypassOp(HloInstruction& op) {
  bool changed = false;
  for (const auto& [reader, element] : Reads(&op)) {
    Op value = IsUsed(reader) ? HandedThrough(op, element) : nullptr;
    if (value) reader->ReplaceAllUsesWith(value);
    changed |= value != nullptr;
  }
  return changed;
}

Dims UsedResults(HloInstruction& op) {
  Dims used;
  for (const auto& [reader, element] : Reads(&op)) {
    if (IsUsed(reader)) used.push_back(element);
  }
  return SortedOnce(used);
}

bool PruneWhile(HloInstruction& loop) {
  Demand body(*loop.callee(0)), condition(*loop.callee(1));
  condition.Need(loop.callee(1)->root());
  for (int64_t element : Join(condition.elements(), UsedResults(loop))) body.NeedElement(element);
  // What one trip needs, the trip before must compute. That may add to the list.
  for (size_t i = 0; i < body.elements().size(); ++i) {
    body.Need(Element(loop.callee(0)->root(), body.elements()[i]));
  }
  if (std::ssize(body.elements()) == ElementCount(loop.shape())) return false;
  RebuildWhile(loop, {.kept = SortedOnce(body.elements())});
  return true;
}

bool PruneConditional(HloInstruction& conditional) {
  const Dims results = UsedResults(conditional);
  bool prunes = std::ssize(results) < ElementCount(conditional.shape());
  std::vector<Inputs> branches;
  for (const HloComputation* branch : conditional.callees()) {
    Demand demand(*branch);
    for (int64_t element : results) demand.Need(Element(branch->root(), element));
    prunes |= std::ssize(demand.elements()) < ElementCount(branch->parameter(0)->shape());
    branches.push_back({.kept = SortedOnce(demand.elements())});
  }
  if (prunes) RebuildConditional(conditional, branches, results);
  return prunes;
}

bool Prune(HloInstruction& op) {
  const bool bypassed = BypassOp(op);
  return (op.is(Opcode::kWhile) ? PruneWhile(op) : PruneConditional(op)) || bypassed;
}

}  // namespace

absl::StatusOr<bool> PruneControlFlow(HloModule& module, const PassOptions&) {
  return VisitControlFlow(module, Prune);
}

}  // namespace kiln
