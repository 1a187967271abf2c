#include "kiln/rewrite.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/status.h"
#include "kiln/builder.h"
#include "passes/match.h"

namespace kiln {
namespace {

constexpr int64_t kMostRewrites = 10'000;

using RuleTable = absl::flat_hash_map<Opcode, Rules>;

RuleTable ByOpcode(const Rules& rules) {
  static constexpr Opcode kOpcodes[] = {
#define KILN_OP(name, ...) Opcode::k##name,
#include "kiln/ops.def"
#undef KILN_OP
  };
  RuleTable table;
  for (const Rule& rule : rules) {
    for (Opcode opcode : kOpcodes) {
      if (rule.opcode ? rule.opcode == opcode : IsElementwise(opcode))
        table[opcode].push_back(rule);
    }
  }
  return table;
}

bool IsOrdinary(const HloInstruction* x) {
  const Shape& shape = x->shape();
  return !shape.is_array() || (shape.element_count() > 0 && !shape.has_dynamic_dims());
}

bool MayRewrite(const HloInstruction& instruction) {
  if (instruction.is(Opcode::kGetTupleElement)) return true;
  return IsOrdinary(&instruction) &&
         std::all_of(instruction.operands().begin(), instruction.operands().end(), IsOrdinary);
}

bool IsDead(const HloInstruction& instruction) {
  return instruction.uses().empty() && !instruction.IsRoot() &&
         !instruction.is(Opcode::kParameter) && !HasSideEffect(instruction);
}

// Returns the ids of what was removed.
std::vector<int64_t> RemoveWithItsInputs(Op unused) {
  std::vector<int64_t> removed;
  for (Ops dead = {unused}; !dead.empty();) {
    Op instruction = dead.back();
    dead.pop_back();
    Ops operands = instruction->operands();
    std::sort(operands.begin(), operands.end(), [](Op a, Op b) { return a->id() < b->id(); });
    operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
    removed.push_back(instruction->id());
    instruction->parent().Remove(instruction);
    for (Op operand : operands) {
      if (IsDead(*operand)) dead.push_back(operand);
    }
  }
  return removed;
}

// Instructions to visit, operands first. It holds ids, so an instruction may go while it waits.
class Worklist {
 public:
  explicit Worklist(const HloComputation& computation) : by_id_(computation.id_limit()) {
    Push(computation.PostOrder());
  }

  // Null when none is left.
  Op Pop() {
    while (!stack_.empty()) {
      Op next = by_id_[stack_.back()];
      stack_.pop_back();
      if (next) return next;
    }
    return nullptr;
  }

  void Forget(int64_t id) { by_id_[id] = nullptr; }

  // Puts in front the instructions behind `result` that are new, and returns them.
  Ops PushNew(Op result) {
    const auto first_new = static_cast<int64_t>(by_id_.size());
    by_id_.resize(result->parent().id_limit());
    Ops found;
    auto visit = [&](Op x) {
      if (x->id() >= first_new && !std::exchange(by_id_[x->id()], x)) found.push_back(x);
    };
    visit(result);
    for (size_t i = 0; i < found.size(); ++i) {
      for (Op operand : found[i]->operands()) visit(operand);
    }
    std::sort(found.begin(), found.end(), [](Op a, Op b) { return a->id() < b->id(); });
    Push(found);
    return found;
  }

 private:
  void Push(const Ops& in_order) {
    for (auto it = in_order.rbegin(); it != in_order.rend(); ++it) {
      by_id_[(*it)->id()] = *it;
      stack_.push_back((*it)->id());
    }
  }

  Ops by_id_;
  std::vector<int64_t> stack_;
};

absl::StatusOr<Op> ApplyFirst(const Rules& rules, Rewriter& rewriter, HloInstruction& instruction) {
  for (const Rule& rule : rules) {
    Op result = rule.apply(rewriter, instruction);
    if (!rewriter.status().ok()) {
      return At(instruction, Internal("a rewrite failed: ", rewriter.status().message()));
    }
    if (!result) continue;
    if (result->shape() == instruction.shape()) return result;
    return At(instruction, Internal("a rewrite changed its shape to ", result->shape().ToString()));
  }
  return nullptr;
}

absl::StatusOr<bool> Sweep(const RuleTable& table, HloComputation& computation,
                           const PassOptions& options) {
  bool changed = computation.RemoveDeadInstructions();
  Rewriter rewriter(computation, options);
  Worklist worklist(computation);
  // By id: how many rewrites, each of what the last one built, have led to it.
  std::vector<int64_t> depths(computation.id_limit());
  const int64_t deepest = kMostRewrites + computation.id_limit();
  while (Op instruction = worklist.Pop()) {
    const auto rules = table.find(instruction->opcode());
    if (rules == table.end() || !MayRewrite(*instruction)) continue;
    KILN_ASSIGN_OR_RETURN(Op result, ApplyFirst(rules->second, rewriter, *instruction));
    if (!result) continue;
    const int64_t depth = depths[instruction->id()] + 1;
    if (depth > deepest) return At(*instruction, Internal("its rewrites never end"));
    depths.resize(computation.id_limit(), depth);
    std::vector<HloInstruction::Use> kept;
    for (Op added : worklist.PushNew(result)) {
      if (!added->source()) added->set_source(instruction->source());
      for (int64_t i = 0; i < added->operand_count(); ++i) {
        if (added->operand(i) == instruction) kept.push_back({added, i});
      }
    }
    if (kept.empty() && result != instruction) {
      for (int64_t id : Replace(*instruction, result)) worklist.Forget(id);
    } else {
      instruction->ReplaceAllUsesWith(result);
      for (const auto& [user, operand] : kept) user->SetOperand(operand, instruction);
    }
    changed = true;
  }
  if (changed) computation.RemoveDeadInstructions();
  return changed;
}

}  // namespace

Op Rewriter::Like(const HloInstruction& like, const Ops& operands, const Dims& dims) {
  Op result = Make(like.opcode(), Shape(like.type(), dims), operands, like.attrs(), like.callees());
  if (result) result->set_name(like.name());
  return result;
}

Op Rewriter::Repeat(Op element, const Dims& dims) {
  Op scalar = !element || element->dims().empty() ? element : Reshape(element, {});
  return dims.empty() ? scalar : Broadcast(scalar, dims, {});
}

Op Rewriter::Integer(ElementType type, int64_t value) {
  Literal literal(Shape(type, {}));
  literal.SetInteger(0, value);
  return Constant(literal);
}

absl::StatusOr<bool> ApplyRules(const Rules& rules,
                                const std::vector<HloComputation*>& computations,
                                const PassOptions& options) {
  const RuleTable table = ByOpcode(rules);
  bool any_changed = false;
  for (HloComputation* computation : computations) {
    KILN_ASSIGN_OR_RETURN(bool changed, Sweep(table, *computation, options));
    any_changed |= changed;
  }
  return any_changed;
}

std::vector<int64_t> Replace(HloInstruction& old, Op replacement) {
  old.ReplaceAllUsesWith(replacement);
  return old.is(Opcode::kParameter) ? std::vector<int64_t>() : RemoveWithItsInputs(&old);
}

void RemoveIfUnused(Op op) {
  if (IsDead(*op)) RemoveWithItsInputs(op);
}

Ops ApplyToArrays(Rewriter& b, const HloComputation& computation, const Ops& arguments) {
  const Dims& dims = arguments[0]->dims();
  Ops arrays(computation.id_limit());
  auto arrays_for = [&](const Ops& scalars) {
    Ops found;
    for (Op scalar : scalars) found.push_back(arrays[scalar->id()]);
    return found;
  };
  for (Op x : computation.PostOrder()) {
    if (x->is(Opcode::kParameter)) {
      arrays[x->id()] = arguments[x->attrs<IndexAttrs>().index];
    } else if (x->is(Opcode::kConstant)) {
      arrays[x->id()] = b.Repeat(b.Constant(x->attrs<ConstantAttrs>().literal), dims);
    } else if (!x->is(Opcode::kTuple)) {
      arrays[x->id()] = b.Like(*x, arrays_for(x->operands()), dims);
    }
  }
  Op root = computation.root();
  return arrays_for(root->is(Opcode::kTuple) ? root->operands() : Ops{root});
}

}  // namespace kiln
