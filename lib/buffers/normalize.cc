#include "buffers/normalize.h"

#include "absl/container/flat_hash_map.h"
#include "analysis/call_graph.h"
#include "analysis/views.h"
#include "ir/status.h"
#include "kiln/alias_analysis.h"

namespace kiln {
namespace {

absl::Status CheckOp(const HloInstruction& op) {
  switch (op.opcode()) {
    case Opcode::kParameter:
    case Opcode::kConstant:
    case Opcode::kTuple:
    case Opcode::kGetTupleElement:
    case Opcode::kCopy:
    case Opcode::kWhile:
    case Opcode::kConditional:
    case Opcode::kCall:
    case Opcode::kAfterAll:
      return absl::OkStatus();
    case Opcode::kSlice:
      if (op.shape().byte_size() > 0 && ContiguousOffset(op)) return absl::OkStatus();
      return InvalidArgument("a slice outside a fusion must be one run of bytes");
    case Opcode::kBitcast:
    case Opcode::kFusion:
    case Opcode::kCustomCall:
      for (const HloInstruction* operand : op.operands()) {
        if (operand->shape().is_tuple()) return Unimplemented("an operand is a tuple");
      }
      return absl::OkStatus();
    default:
      return InvalidArgument("memory is planned after fusion, but this ", Name(op.opcode()),
                             " is in no fusion");
  }
}

absl::Status SeparateCallees(HloModule& module) {
  // Calls from inside kernels count too: a kernel must not see the copies that planning adds.
  absl::flat_hash_map<const HloComputation*, int64_t> call_sites;
  auto count_calls_in = [&](const HloComputation& computation) {
    for (const HloInstruction* op : computation.PostOrder()) {
      for (const HloComputation* callee : op->callees()) ++call_sites[callee];
    }
  };
  for (const HloComputation* computation : Computations(module)) count_calls_in(*computation);

  int64_t cloned = 0;
  std::vector<HloComputation*> pending = {module.entry()};
  while (!pending.empty()) {
    const HloComputation* computation = pending.back();
    pending.pop_back();
    for (HloInstruction* op : computation->PostOrder()) {
      if (!IsControlFlow(*op)) continue;
      for (size_t i = 0; i < op->callees().size(); ++i) {
        const HloComputation& callee = *op->callee(i);
        if (call_sites[&callee] > 1) {
          cloned += callee.instruction_count();
          if (cloned > kMaxClonedInstructions) {
            return At(*op, Unimplemented("giving each call its own copy of its callee takes over ",
                                         kMaxClonedInstructions,
                                         " instructions; use a loop for what is repeated"));
          }
          --call_sites[&callee];
          count_calls_in(callee);
          op->set_callee(i, module.AddClone(callee));
        }
        pending.push_back(op->callee(i));
      }
    }
  }
  return absl::OkStatus();
}

void AddSlots(Slot slot, HloInstruction& held, std::vector<Slot>& slots) {
  if (held.shape().is_array()) slots.push_back(slot);
  if (!held.is(Opcode::kTuple)) return;
  for (int64_t i = 0; i < held.operand_count(); ++i) AddSlots({&held, i}, *held.operand(i), slots);
}

// For each leaf of its result, the operand's array that `op` merely hands back, or null.
std::vector<HloInstruction*> HandedBack(HloInstruction& op) {
  std::vector<HloInstruction*> arrays(LeafCount(op.shape()));
  if (!op.is(Opcode::kWhile)) return arrays;
  const std::vector<bool> forwarded = ForwardedLeaves(Dataflow(*op.callee()));
  const std::vector<Slot> slots = InputSlots(op);
  for (size_t i = 0; i < slots.size(); ++i) {
    if (forwarded[i]) arrays[i] = slots[i].holder->operand(slots[i].operand);
  }
  return arrays;
}

// `whole`, taken apart and built again by tuple ops. Takes one of `overrides` for each leaf.
HloInstruction* Rebuild(HloInstruction* whole, HloInstruction* const*& overrides) {
  if (whole->shape().is_token()) return whole;
  if (whole->shape().is_array()) {
    HloInstruction* replacement = *overrides++;
    return replacement != nullptr ? replacement : whole;
  }
  HloComputation& computation = whole->parent();
  std::vector<HloInstruction*> elements;
  for (const Shape& shape : whole->shape().elements()) {
    const IndexAttrs index{std::ssize(elements)};
    elements.push_back(
        Rebuild(computation.Add(Opcode::kGetTupleElement, shape, {whole}, index), overrides));
  }
  return computation.Add(Opcode::kTuple, whole->shape(), std::move(elements));
}

void RebuildForUsers(HloInstruction* op) {
  const std::vector<HloInstruction::Use> uses = op->uses();
  const std::vector<HloInstruction*> handed_back = HandedBack(*op);
  HloInstruction* const* overrides = handed_back.data();
  HloInstruction* rebuilt = Rebuild(op, overrides);
  for (const HloInstruction::Use& use : uses) use.user->SetOperand(use.operand, rebuilt);
  if (op->IsRoot()) op->parent().set_root(rebuilt);
}

HloInstruction* CloneTuples(HloInstruction* op) {
  if (!op->is(Opcode::kTuple)) return op;
  std::vector<HloInstruction*> elements;
  for (HloInstruction* element : op->operands()) elements.push_back(CloneTuples(element));
  return op->parent().AddClone(*op, std::move(elements));
}

void NormalizeTuples(HloComputation& computation) {
  for (HloInstruction* op : computation.PostOrder()) {
    if (IsControlFlow(*op)) {
      for (int64_t i = 0; i < op->operand_count(); ++i) {
        op->SetOperand(i, CloneTuples(op->operand(i)));
      }
    }
    if (op->is(Opcode::kCopy)) {
      op->ReplaceAllUsesWith(op->operand(0));
    } else if (op->is(Opcode::kGetTupleElement)) {
      HloInstruction* element = op->operand(0)->operand(op->attrs<IndexAttrs>().index);
      if (element->is(Opcode::kGetTupleElement)) element->set_name(op->name());
      op->ReplaceAllUsesWith(element);
    } else if (op->is(Opcode::kWhile) || (op->shape().is_tuple() && !op->is(Opcode::kTuple))) {
      RebuildForUsers(op);
    }
  }
  computation.set_root(CloneTuples(computation.root()));
  computation.RemoveDeadInstructions();
}

// Plans and their errors refer to kernels by name.
void NameKernelsApart(const HloModule& module) {
  absl::flat_hash_map<std::string, int64_t> repeats;
  for (const HloComputation* computation : ControlFlowComputations(module)) {
    for (HloInstruction* op : computation->PostOrder()) {
      if (!op->is(Opcode::kFusion) && !op->is(Opcode::kCustomCall)) continue;
      const std::string name = op->name();
      while (!repeats.try_emplace(op->name(), 0).second) {
        op->set_name(Concat(name, ".", ++repeats[name]));
      }
    }
  }
}

}  // namespace

absl::Status CheckPlannable(const HloModule& module) {
  for (const HloComputation* computation : ControlFlowComputations(module)) {
    for (const HloInstruction* op : computation->PostOrder()) {
      KILN_RETURN_IF_ERROR(At(*op, CheckOp(*op)));
    }
  }
  return absl::OkStatus();
}

absl::Status NormalizeForPlanning(HloModule& module) {
  KILN_RETURN_IF_ERROR(CheckPlannable(module));
  KILN_RETURN_IF_ERROR(SeparateCallees(module));
  for (HloComputation* computation : ControlFlowComputations(module)) NormalizeTuples(*computation);
  module.RemoveDeadComputations();
  NameKernelsApart(module);
  return absl::OkStatus();
}

std::vector<Slot> InputSlots(HloInstruction& op) {
  std::vector<Slot> slots;
  for (int64_t i = 0; i < op.operand_count(); ++i) {
    if (IsControlFlow(op)) {
      AddSlots({&op, i}, *op.operand(i), slots);
    } else {
      slots.push_back({&op, i});
    }
  }
  return slots;
}

std::vector<Slot> ResultSlots(const HloComputation& computation) {
  std::vector<Slot> slots;
  AddSlots({}, *computation.root(), slots);
  return slots;
}

}  // namespace kiln
