#include "passes/fusion/hazards.h"

#include <algorithm>
#include <utility>

#include "analysis/contraction.h"
#include "analysis/index_map.h"
#include "analysis/views.h"
#include "ir/dims.h"

namespace kiln {
namespace {

// More than a kernel holds. Copy insertion keeps the result right whatever the search misses.
constexpr size_t kMaxSearch = 512;

const HloInstruction* BytesOf(const HloInstruction* value) {
  while (KeepsBytes(*value)) value = value->operand(0);
  return value;
}

// Which element of its computation's parameter `op` is, or else -1.
int64_t StateIndex(const HloInstruction& op) {
  return op.is(Opcode::kGetTupleElement) && op.operand(0)->is(Opcode::kParameter)
             ? op.attrs<IndexAttrs>().index
             : -1;
}

bool LeavesAlone(const HloInstruction& control, int64_t element) {
  if (!control.is(Opcode::kWhile)) return false;
  const HloInstruction& next = *control.callee()->root();
  return next.is(Opcode::kTuple) && StateIndex(*next.operand(element)) == element;
}

// The arrays that `op` may change in place.
std::vector<const HloInstruction*> Destinations(const HloInstruction& op) {
  std::vector<const HloInstruction*> all;
  if (const auto* fusion = op.attrs_if<FusionAttrs>()) {
    for (const BufferPair& pair : fusion->in_place) all.push_back(op.operand(pair.operand));
  } else if (op.is(Opcode::kDynamicUpdateSlice) || op.is(Opcode::kScatter)) {
    all.assign(op.operands().begin(), op.operands().begin() + DirectOperands(op));
  } else if (op.is(Opcode::kWhile) || op.is(Opcode::kConditional)) {
    for (int64_t i = op.is(Opcode::kWhile) ? 0 : 1; i < op.operand_count(); ++i) {
      const HloInstruction& state = *op.operand(i);
      if (!state.is(Opcode::kTuple)) all.push_back(&state);
      for (int64_t k = 0; state.is(Opcode::kTuple) && k < state.operand_count(); ++k) {
        if (!LeavesAlone(op, k)) all.push_back(state.operand(k));
      }
    }
  }
  std::erase_if(all, [](const HloInstruction* value) { return !value->shape().is_array(); });
  return all;
}

// The users of the bytes of `value`, under any of their names.
std::vector<const HloInstruction*> UsersOfBytes(const HloInstruction& value) {
  std::vector<const HloInstruction*> users;
  for (std::vector pending = {&value}; !pending.empty();) {
    const HloInstruction* view = pending.back();
    pending.pop_back();
    for (const HloInstruction* user : view->Users())
      (KeepsBytes(*user) ? pending : users).push_back(user);
  }
  return users;
}

}  // namespace

int64_t DirectOperands(const HloInstruction& root) {
  if (root.is(Opcode::kDynamicUpdateSlice)) return 1;
  if (root.is(Opcode::kScatter)) return root.operand_count() / 2;
  const bool takes_all =
      root.is(Opcode::kSort) || root.is(Opcode::kTopK) || root.is(Opcode::kCustomCall);
  return takes_all ? root.operand_count() : 0;
}

bool ReadsDestination(const HloInstruction& value, const HloInstruction& update) {
  const auto is_destination = [&](const HloInstruction* op) {
    for (int64_t i = 0; i < DirectOperands(update); ++i) {
      if (BytesOf(op) == BytesOf(update.operand(i))) return true;
    }
    return false;
  };
  std::vector<const HloInstruction*> pending = {&value};
  InstructionSet seen;
  while (!pending.empty() && seen.size() < kMaxSearch) {
    const HloInstruction* op = pending.back();
    pending.pop_back();
    if (is_destination(op)) return true;
    if (!HasIndexMap(*op) || TilingOf(*op).tiled) continue;
    if (TakesSmallPart(*op) && is_destination(op->operand(0)) &&
        op->shape().element_count() <= value.shape().element_count()) {
      continue;
    }
    for (const HloInstruction* operand : op->operands()) {
      if (seen.insert(operand).second) pending.push_back(operand);
    }
  }
  return false;
}

bool TakesSmallPart(const HloInstruction& op) {
  return (op.is(Opcode::kSlice) || op.is(Opcode::kDynamicSlice) || op.is(Opcode::kGather)) &&
         4 * op.shape().element_count() <= op.operand(0)->shape().element_count();
}

Hazards::Hazards(const HloComputation& computation) : computation_(computation) {
  for (const HloInstruction* op : computation.PostOrder()) {
    for (const HloInstruction* destination : Destinations(*op)) {
      const HloInstruction* bytes = BytesOf(destination);
      if (overwritten_.insert(bytes).second) {
        updates_.push_back({bytes, op});
      } else {
        overwritten_twice_.insert(bytes);
      }
    }
  }
  AddReplacements();
}

void Hazards::AddReplacements() {
  const HloInstruction& root = *computation_.root();
  if (!root.is(Opcode::kTuple)) return;
  const auto add = [&](const HloInstruction* old_value, int64_t result) {
    const HloInstruction* writer = BytesOf(root.operand(result));
    if (old_value->shape().is_array() && !IsOverwritten(*old_value) && writer != old_value)
      replacements_.push_back({old_value, writer});
  };
  const auto& parameters = computation_.parameters();
  if (&computation_ == computation_.module().entry()) {
    for (const auto& alias : computation_.module().alias_config().aliases) {
      if (alias.result_index.size() == 1) add(parameters[alias.parameter], alias.result_index[0]);
    }
  } else if (parameters.size() == 1 && parameters[0]->shape() == root.shape()) {
    for (const HloInstruction* user : parameters[0]->Users()) {
      if (StateIndex(*user) >= 0) add(user, StateIndex(*user));
    }
  }
}

bool Hazards::IsOverwritten(const HloInstruction& value) const {
  return overwritten_.contains(BytesOf(&value));
}

std::vector<Hazards::Read> Hazards::ReadsOf(const std::vector<Write>& writes,
                                            const Defers& defers) const {
  std::vector<Read> reads;
  for (const auto& [old_value, writer] : writes) {
    for (const HloInstruction* user : UsersOfBytes(*old_value)) {
      // The state of a loop or branch, which may be the writer's own.
      if (user == writer ||
          (user->is(Opcode::kTuple) && std::ranges::count(writer->operands(), user) > 0))
        continue;
      const bool is_part = TakesSmallPart(*user) && BytesOf(user->operand(0)) == old_value;
      // Of several writers, copy insertion chooses the one that gets the original.
      Read read = {.ops = {user},
                   .writer = writer,
                   .cost = (is_part ? user : old_value)->shape().byte_size(),
                   .is_late = overwritten_twice_.contains(old_value)};
      InstructionSet seen;
      for (size_t i = 0; i < read.ops.size(); ++i) {
        const HloInstruction& op = *read.ops[i];
        // A reshape may be the root of a kernel.
        const bool is_name = op.is(Opcode::kTuple) || (KeepsBytes(op) && !op.is(Opcode::kReshape));
        if (!is_name && !defers(op)) continue;
        read.is_late |= op.IsRoot() && IsOverwritten(*old_value);
        for (const auto& [next, operand] : op.uses()) {
          // A replacement may read the elements that it overwrites.
          if (next == writer) read.is_late |= IsOverwritten(*old_value);
          if (next != writer && seen.insert(next).second) read.ops.push_back(next);
        }
      }
      reads.push_back(std::move(read));
    }
  }
  return reads;
}

void Hazards::Order(std::vector<Read>& reads) const {
  std::vector<OrderWish> wishes;
  for (const Read& read : reads) {
    if (read.is_late) continue;
    OrderWish& wish = wishes.emplace_back(OrderWish{.after = read.writer->id(), .cost = read.cost});
    for (const HloInstruction* op : read.ops) wish.before.push_back(op->id());
  }
  const std::vector<int64_t> positions = OrderWithWishes(Precedence(computation_), wishes);
  for (Read& read : reads) {
    for (const HloInstruction* op : read.ops)
      read.is_late |= positions[op->id()] > positions[read.writer->id()];
  }
}

InstructionSet Hazards::LateParts(const Defers& defers) const {
  if (updates_.empty()) return {};
  std::vector<Read> reads = ReadsOf(Join(updates_, replacements_), defers);
  Order(reads);
  InstructionSet parts;
  for (const Read& read : reads) {
    // A part further on, such as one whose indices are what is read, would end the read sooner too.
    for (const HloInstruction* op : read.ops) {
      if (read.is_late && TakesSmallPart(*op) && IsOverwritten(*op->operand(0)) && defers(*op) &&
          op->shape().byte_size() <= read.cost) {
        parts.insert(op);
      }
    }
  }
  return parts;
}

Precedence Hazards::ReadsBeforeUpdates() const {
  Precedence graph(computation_);
  if (updates_.empty()) return graph;
  std::vector<Read> reads =
      ReadsOf(updates_, [](const HloInstruction& op) { return op.is(Opcode::kSlice); });
  Order(reads);
  for (const Read& read : reads) {
    if (read.is_late) continue;
    for (const HloInstruction* op : read.ops) graph.AddEdge(op->id(), read.writer->id());
  }
  return graph;
}

}  // namespace kiln
