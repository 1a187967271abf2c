#include "passes/fusion/hazards.h"

#include "analysis/contraction.h"
#include "analysis/index_map.h"
#include "analysis/views.h"

namespace kiln {
namespace {

// More than a kernel holds. Copy insertion keeps the result right whatever the search misses.
constexpr size_t kMaxSearch = 512;

const HloInstruction* BytesOf(const HloInstruction* value) {
  while (KeepsBytes(*value)) value = value->operand(0);
  return value;
}

}  // namespace

int64_t DirectOperands(const HloInstruction& root) {
  if (root.is(Opcode::kDynamicUpdateSlice)) return 1;
  if (root.is(Opcode::kScatter)) return root.operand_count() / 2;
  const bool takes_all =
      root.is(Opcode::kSort) || root.is(Opcode::kTopK) || root.is(Opcode::kCustomCall);
  return takes_all ? root.operand_count() : 0;
}

Hazards::Hazards(const std::vector<HloInstruction*>& instructions) {
  for (const HloInstruction* op : instructions) {
    const bool is_control = op->is(Opcode::kWhile) || op->is(Opcode::kConditional);
    const bool is_update = op->is(Opcode::kDynamicUpdateSlice) || op->is(Opcode::kScatter);
    const int64_t count = is_control ? op->operand_count() : is_update ? DirectOperands(*op) : 0;
    for (int64_t i = 0; i < count; ++i) {
      const HloInstruction* operand = op->operand(i);
      overwritten_.insert(BytesOf(operand));
      if (!operand->is(Opcode::kTuple)) continue;
      for (const HloInstruction* element : operand->operands())
        overwritten_.insert(BytesOf(element));
    }
  }
}

bool Hazards::IsOverwritten(const HloInstruction& value) const {
  return overwritten_.contains(BytesOf(&value));
}

bool Hazards::MustBeReadEarly(const HloInstruction& op) const {
  const bool selects =
      op.is(Opcode::kSlice) || op.is(Opcode::kDynamicSlice) || op.is(Opcode::kGather);
  return selects && IsOverwritten(*op.operand(0)) &&
         4 * op.shape().element_count() <= op.operand(0)->shape().element_count();
}

bool Hazards::ReadsDestination(const HloInstruction& value, const HloInstruction& update) const {
  std::vector<const HloInstruction*> pending = {&value};
  absl::flat_hash_set<const HloInstruction*> seen;
  while (!pending.empty() && seen.size() < kMaxSearch) {
    const HloInstruction* op = pending.back();
    pending.pop_back();
    for (int64_t i = 0; i < DirectOperands(update); ++i) {
      if (BytesOf(op) == BytesOf(update.operand(i))) return true;
    }
    if (!HasIndexMap(*op) || TilingOf(*op).tiled || MustBeReadEarly(*op)) continue;
    for (const HloInstruction* operand : op->operands()) {
      if (seen.insert(operand).second) pending.push_back(operand);
    }
  }
  return false;
}

}  // namespace kiln
