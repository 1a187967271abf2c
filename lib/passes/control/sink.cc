#include <cstdint>
#include <vector>

#include "ir/dims.h"
#include "passes/control/rebuild.h"
#include "passes/passes.h"

namespace kiln {
namespace {

bool IsWorthSinking(Op x) {
  return x->is(Opcode::kConstant) || x->is(Opcode::kIota) || x->is(Opcode::kBroadcast);
}

Dims AllElements(const Shape& shape) { return Sequence(0, ElementCount(shape)); }

bool SinkIntoWhile(HloInstruction& loop) {
  Inputs state = {.kept = AllElements(loop.shape())};
  for (const HloComputation* callee : loop.callees()) {
    for (const auto& [reader, element] : Reads(callee->parameter(0))) {
      Op initial = Element(loop.operand(0), element);
      if (IsWorthSinking(initial) && IsInvariant(loop, element)) state.outer[reader] = initial;
    }
  }
  if (state.outer.empty()) return false;
  // Whoever reads such an element afterwards can read its initial value.
  for (const auto& [reader, element] : Reads(&loop)) {
    if (IsInvariant(loop, element)) reader->ReplaceAllUsesWith(Element(loop.operand(0), element));
  }
  std::erase_if(state.kept, [&](int64_t element) {
    return IsWorthSinking(Element(loop.operand(0), element)) && IsInvariant(loop, element);
  });
  RebuildWhile(loop, state);
  return true;
}

bool SinkIntoBranches(HloInstruction& conditional) {
  std::vector<Inputs> branches(conditional.callees().size());
  bool sinks = false;
  for (size_t i = 0; i < branches.size(); ++i) {
    Op argument = conditional.operand(1 + i);
    for (const auto& [reader, element] : Reads(conditional.callee(i)->parameter(0))) {
      if (!IsWorthSinking(Element(argument, element))) continue;
      branches[i].outer[reader] = Element(argument, element);
      sinks = true;
    }
    branches[i].kept = AllElements(argument->shape());
    std::erase_if(branches[i].kept,
                  [&](int64_t element) { return IsWorthSinking(Element(argument, element)); });
  }
  if (sinks) RebuildConditional(conditional, branches, AllElements(conditional.shape()));
  return sinks;
}

bool Sink(HloInstruction& op) {
  return op.is(Opcode::kWhile) ? SinkIntoWhile(op) : SinkIntoBranches(op);
}

}  // namespace

absl::StatusOr<bool> SinkConstants(HloModule& module, const PassOptions&) {
  return VisitControlFlow(module, Sink);
}

}  // namespace kiln
