// Rules for tuples, and for control flow whose course is known.
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/thresholds.h"
#include "interpreter/interpreter.h"
#include "passes/simplify/rules.h"

namespace kiln {
namespace {

// Inlining stops when the caller has this many instructions, so nested loops and branches that
// share their callees cannot multiply without end.
constexpr int64_t kMaxInlinedSize = 200'000;
constexpr int kMaxEvaluationDepth = 4;

using MaybeLiteral = std::optional<Literal>;
// The value of an element of a loop's state, if it is a known scalar.
using State = std::function<MaybeLiteral(int64_t element)>;

Op ElementOfTuple(Rewriter&, HloInstruction& element) {
  Op tuple = element.operand(0);
  return tuple->is(Opcode::kTuple) ? tuple->operand(element.attrs<IndexAttrs>().index) : nullptr;
}

Op Inline(HloInstruction& caller, const HloComputation& callee, Op argument) {
  HloComputation& parent = caller.parent();
  if (parent.instruction_count() + callee.instruction_count() > kMaxInlinedSize) return nullptr;
  return parent.AddInlined(callee, {argument});
}

Op ConditionalOnConstant(Rewriter&, HloInstruction& conditional) {
  const int64_t last = conditional.operand_count() - 2;
  int64_t branch = 0;
  if (last > 0) {
    const Literal* selector = Splat(conditional.operand(0));
    if (!selector) return nullptr;
    branch = selector->GetInteger(0);
    if (selector->shape().type() == ElementType::kPred) branch = 1 - branch;
    if (branch < 0 || branch > last) branch = last;
  }
  return Inline(conditional, *conditional.callee(branch), conditional.operand(1 + branch));
}

// The value of a scalar that a loop's body or condition computes from `state` in a few steps.
MaybeLiteral EvaluateScalar(Op x, const State& state, int depth = 0) {
  if (!x->shape().is_array() || !x->dims().empty()) return std::nullopt;
  if (x->is(Opcode::kConstant)) return x->attrs<ConstantAttrs>().literal;
  if (x->is(Opcode::kGetTupleElement) && x->operand(0)->is(Opcode::kParameter)) {
    return state(x->attrs<IndexAttrs>().index);
  }
  if (!IsElementwise(x->opcode()) || depth == kMaxEvaluationDepth) return std::nullopt;
  std::vector<Leaves> operands;
  for (Op operand : x->operands()) {
    const MaybeLiteral value = EvaluateScalar(operand, state, depth + 1);
    if (!value) return std::nullopt;
    operands.push_back({*value});
  }
  const absl::StatusOr<Leaves> result = InterpretInstruction(*x, operands);
  return result.ok() ? MaybeLiteral(result->front()) : std::nullopt;
}

// The state that `tuple` makes of the one before.
State NextState(Op tuple, const State& before) {
  const auto known = std::make_shared<std::map<int64_t, MaybeLiteral>>();
  return [=](int64_t element) {
    if (!known->contains(element) && tuple->is(Opcode::kTuple)) {
      (*known)[element] = EvaluateScalar(tuple->operand(element), before);
    }
    return (*known)[element];
  };
}

// Whether each trip passes large arrays through elementwise ops alone, as the rounds of a random
// generator do. Unrolled, they all fuse into one pass.
bool OnlyMapsArrays(const HloComputation& body) {
  bool maps = false;
  for (Op op : body.PostOrder()) {
    if (!op->callees().empty()) return false;
    if (!op->shape().is_array() || op->shape().element_count() < kLargeArray) continue;
    maps |= IsElementwise(op->opcode());
    if (!IsElementwise(op->opcode()) && !op->is(Opcode::kBroadcast) &&
        !op->is(Opcode::kGetTupleElement))
      return false;
  }
  return maps;
}

Op UnrollShortLoop(Rewriter&, HloInstruction& loop) {
  const HloComputation &body = *loop.callee(0), &condition = *loop.callee(1);
  const bool is_small = kMostTripsToUnroll * body.instruction_count() <= kLargestUnrolledSize;
  const int64_t most = is_small && OnlyMapsArrays(body) ? kMostTripsToUnroll : 1;
  State state = NextState(loop.operand(0), [](int64_t) { return MaybeLiteral(); });
  int64_t trips = 0;
  for (;; ++trips, state = NextState(body.root(), state)) {
    const MaybeLiteral goes_on = EvaluateScalar(condition.root(), state);
    if (!goes_on || (goes_on->GetInteger(0) != 0 && trips == most)) return nullptr;
    if (goes_on->GetInteger(0) == 0) break;
  }
  if (HasSideEffect(loop)) return nullptr;
  Op value = loop.operand(0);
  while (value != nullptr && trips-- > 0) value = Inline(loop, body, value);
  return value;
}

}  // namespace

Rules TupleRules() { return {{Opcode::kGetTupleElement, ElementOfTuple}}; }

Rules ControlRules() {
  return {
      {Opcode::kConditional, ConditionalOnConstant},
      {Opcode::kWhile, UnrollShortLoop},
  };
}

}  // namespace kiln
