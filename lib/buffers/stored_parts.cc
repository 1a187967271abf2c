#include "buffers/stored_parts.h"

#include <algorithm>
#include <vector>

#include "ir/status.h"

namespace kiln {
namespace {

// The operand of a fusion whose elements a leaf of its result only repeats, or else kNoIndex.
int64_t CopiedOperand(const HloInstruction& fusion, int64_t leaf) {
  const HloInstruction* op = fusion.callee()->root();
  if (op->is(Opcode::kTuple)) op = op->operand(leaf);
  while (!op->is(Opcode::kParameter)) {
    int64_t source = op->is(Opcode::kFusion) ? CopiedOperand(*op, 0) : kNoIndex;
    for (Opcode mover : {Opcode::kSlice, Opcode::kDynamicSlice, Opcode::kGather, Opcode::kReshape,
                         Opcode::kBitcast, Opcode::kTranspose}) {
      if (op->is(mover)) source = 0;
    }
    if (source == kNoIndex) return kNoIndex;
    op = op->operand(source);
  }
  return op->attrs<IndexAttrs>().index;
}

}  // namespace

void ExplainStoredParts(const Sharing& sharing, CopyReasons& reasons) {
  const Dataflow& flow = sharing.flow();
  std::vector<const HloInstruction*> writers(flow.values().size());
  for (const Overwrite& update : sharing.updates())
    writers[update.old_value] = flow.value(update.new_value).definer;
  std::vector<int64_t> steps(flow.computation().id_limit());
  for (int64_t step = 0; const HloInstruction* op : flow.computation().schedule())
    steps[op->id()] = step++;

  for (const HloValue& part : flow.values()) {
    if (!part.definer->is(Opcode::kFusion)) continue;
    const int64_t operand = CopiedOperand(*part.definer, part.leaf);
    const int64_t whole =
        operand == kNoIndex ? kNoIndex : flow.inputs(*part.definer)[operand].value;
    if (whole == kNoIndex || writers[whole] == nullptr) continue;
    // A result is stored in any case.
    if (std::ranges::count(part.reads, nullptr, &ValueRead::reader) > 0) continue;
    const auto late = std::ranges::find_if(part.reads, [&](const ValueRead& read) {
      return steps[read.reader->id()] >= steps[writers[whole]->id()];
    });
    if (late == part.reads.end()) continue;
    const std::string writer = "%" + writers[whole]->name();
    reasons[part.definer] = Concat(
        "it takes ", part.size, " bytes of an array that ", writer, " updates in place, and ",
        late->reader == writers[whole]
            ? "that update reads them"
            : Concat("%", late->reader->name(), " reads them afterwards"));
  }
}

}  // namespace kiln
