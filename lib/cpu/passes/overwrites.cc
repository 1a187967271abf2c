#include <algorithm>

#include "analysis/call_graph.h"
#include "analysis/index_map.h"
#include "cpu/passes/fuse.h"
#include "cpu/passes/reads.h"
#include "ir/dims.h"
#include "passes/fusion/overwrites.h"

namespace kiln::cpu {
namespace {

using Kind = FusionAttrs::Kind;

// A stage may write over an operand that earlier stages read only in their own rows, that it may
// overwrite or does not read, and that no later stage reads.
std::vector<BufferPair> RowOverwrites(const HloInstruction& fusion) {
  const HloComputation& body = *fusion.callee();
  HloInstruction* root = body.root();
  const std::vector<HloInstruction*> results =
      root->is(Opcode::kTuple) ? root->operands() : std::vector{root};
  std::vector<size_t> uses_left;
  for (const HloInstruction* parameter : body.parameters())
    uses_left.push_back(parameter->uses().size());
  std::vector<bool> stays_in_row(uses_left.size(), true);

  std::vector<BufferPair> pairs;
  for (const HloInstruction* stage : body.PostOrder()) {
    if (!stage->is(Opcode::kFusion)) continue;
    const int64_t rows = fusion.attrs<FusionAttrs>().rows;
    const std::vector<BufferPair>& allowed = stage->attrs<FusionAttrs>().may_overwrite;
    const std::vector<bool> own_row = ReadsOwnRow(*stage, rows);
    std::vector<bool> is_safe =
        WritesOwnRow(*stage, rows) ? stays_in_row : std::vector<bool>(uses_left.size());
    for (int64_t i = 0; i < stage->operand_count(); ++i) {
      if (!stage->operand(i)->is(Opcode::kParameter)) continue;
      const int64_t operand = stage->operand(i)->attrs<IndexAttrs>().index;
      --uses_left[operand];
      if (std::ranges::count(allowed, BufferPair{0, i}) == 0) is_safe[operand] = false;
      if (!own_row[i]) stays_in_row[operand] = false;
    }
    const int64_t result = std::find(results.begin(), results.end(), stage) - results.begin();
    for (int64_t operand = 0; result < results.size() && operand < fusion.operand_count();
         ++operand) {
      if (uses_left[operand] == 0 && is_safe[operand] &&
          HasSameElements(stage->shape(), fusion.operand(operand)->shape())) {
        pairs.push_back({result, operand});
      }
    }
  }
  return pairs;
}

bool DeclareIn(const HloComputation& computation) {
  bool changed = false;
  for (HloInstruction* op : computation.PostOrder()) {
    if (!op->is(Opcode::kFusion)) continue;
    auto& attrs = op->mutable_attrs<FusionAttrs>();
    if (attrs.kind == Kind::kRow) changed |= DeclareIn(*op->callee());
    attrs.may_overwrite = SafeOverwrites(*op);
    changed |= !attrs.may_overwrite.empty();
  }
  return changed;
}

}  // namespace

std::vector<BufferPair> SafeOverwrites(const HloInstruction& fusion) {
  const Kind kind = fusion.attrs<FusionAttrs>().kind;
  if (kind == Kind::kUpdate || kind == Kind::kSort || kind == Kind::kRoutine) return {};
  return kind == Kind::kRow ? RowOverwrites(fusion) : ElementwiseOverwrites(fusion);
}

absl::StatusOr<bool> DeclareOverwrites(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : ControlFlowComputations(module))
    changed |= DeclareIn(*computation);
  return changed;
}

}  // namespace kiln::cpu
