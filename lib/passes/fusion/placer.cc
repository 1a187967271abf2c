#include "passes/fusion/placer.h"

#include "passes/fusion/epilogue.h"

namespace kiln {

Placer::Placer(const HloComputation& computation, const InstructionSet& late_parts)
    : order_(computation.PostOrder()), facts_(computation.id_limit()) {
  At(*computation.root()).needs_memory = true;
  for (const HloInstruction* part : late_parts) At(*part).must_be_copied = true;
}

std::vector<Placement> Placer::Run(const std::vector<HloInstruction*>& also_stored) {
  for (const HloInstruction* op : also_stored) At(*op).needs_memory = true;
  for (int64_t position = 0; const HloInstruction* op : order_) {
    At(*op).position = position++;
    Estimate(*op);
  }
  // Of two contractions that meet in one op, the later gets it.
  for (auto op = order_.rbegin(); op != order_.rend(); ++op) {
    if (TilingOf(**op).tiled) ClaimEpilogue(**op);
  }
  std::vector<Placement> placements(facts_.size());
  for (auto op = order_.rbegin(); op != order_.rend(); ++op) placements[(*op)->id()] = Place(**op);
  return placements;
}

void Placer::ClaimEpilogue(HloInstruction& contraction) {
  const auto ops = FindEpilogue(contraction, [&](const HloInstruction& op) {
    return At(op).epilogue == nullptr ? At(op).position : -1;
  });
  for (const HloInstruction* op : ops) At(*op).epilogue = ops.back();
  At(*ops.back()).contraction = &contraction;
}

bool Placer::IsInlined(const HloInstruction& op) {
  // Decided before: by its contraction, or by the one element that is taken from it.
  if (At(op).epilogue != nullptr) return At(op).epilogue != &op;
  return op.shape().is_tuple() ? !At(op).needs_memory : ShouldInline(op);
}

Placement Placer::Place(const HloInstruction& op) {
  const Facts& facts = At(op);
  const bool is_root = op.is(Opcode::kCustomCall) ? IsRoutineCall(op) : DirectOperands(op) > 0;
  Placement placement = {.inlined = IsFusible(op) && IsInlined(op)};
  Settle(op, placement.inlined);
  if (is_root) return PlaceRoot(op);
  if (!IsFusible(op)) {
    for (const HloInstruction* operand : op.operands()) At(*operand).needs_memory = true;
    return {};
  }
  if (placement.inlined && !facts.needs_memory) return placement;
  if (!facts.must_be_copied && facts.epilogue == nullptr && CanBeView(op)) {
    At(*op.operand(0)).needs_memory = placement.is_view = true;
    return placement;
  }
  placement.kernel = KernelAttrs(op, facts.epilogue != nullptr);
  placement.contraction = facts.contraction;
  ReadWhole(op, op);
  return placement;
}

Placement Placer::PlaceRoot(const HloInstruction& op) {
  for (int64_t i = 0; i < op.operand_count(); ++i) {
    const HloInstruction& operand = *op.operand(i);
    if (i < DirectOperands(op)) {
      At(operand).needs_memory = true;
    } else if (ReadsDestination(operand, op)) {
      At(operand).needs_memory = At(operand).must_be_copied = true;
    } else {
      ReadWhole(op, operand);
    }
  }
  return {.kernel = KernelAttrs(op, false)};
}

}  // namespace kiln
