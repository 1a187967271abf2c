// Adding +0 changes nothing but -0. A sum is -0 only if both its terms are, so state that starts at
// +0 and is only ever added to never is.
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "analysis/thresholds.h"
#include "kiln/rewrite.h"
#include "passes/control/rebuild.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace kiln {
namespace {

Ops StartsOf(Op update) { return {update->operands().begin() + 2, update->operands().end()}; }

// Whether `x` is a sum of small updates of zeros, which it then adds to `windows`.
bool FindWindows(Op x, Ops& windows, size_t depth = 0) {
  if (x->is(Opcode::kAdd) && depth < kMostWindows) {
    return FindWindows(x->operand(0), windows, depth + 1) &&
           FindWindows(x->operand(1), windows, depth + 1);
  }
  windows.push_back(x);
  return x->is(Opcode::kDynamicUpdateSlice) && IsSplat(x->operand(0), 0) &&
         windows.size() <= kMostWindows &&
         4 * x->operand(1)->shape().element_count() <= x->shape().element_count();
}

Op ClampedStart(Rewriter& b, Op update, int64_t d) {
  const int64_t last = update->dims()[d] - update->operand(1)->dims()[d];
  Op start = update->operand(2 + d);
  const ElementType wide = IsSigned(start->type()) ? ElementType::kS64 : ElementType::kU64;
  return b.Convert(
      b.Make(Opcode::kClamp, {b.Integer(wide, 0), b.Convert(start, wide), b.Integer(wide, last)}),
      ElementType::kS64);
}

// The elements of such a sum that `window` covers.
Op PartOf(Rewriter& b, Op x, Op window) {
  if (x == window) return window->operand(1);
  if (x->is(Opcode::kAdd))
    return b.Add(PartOf(b, x->operand(0), window), PartOf(b, x->operand(1), window));
  // A start that is too far off is clamped into the zeros around the other update.
  const Dims& sizes = window->operand(1)->dims();
  std::vector<Padding> padding;
  Ops starts;
  for (int64_t d = 0; d < std::ssize(sizes); ++d) {
    padding.push_back({sizes[d], sizes[d]});
    starts.push_back(b.Add(b.Subtract(ClampedStart(b, window, d), ClampedStart(b, x, d)),
                           b.Integer(ElementType::kS64, sizes[d])));
  }
  return b.DynamicSlice(b.Pad(x->operand(1), b.Full(Shape(x->type(), {}), 0), padding), starts,
                        sizes);
}

bool AddInPlace(HloInstruction& add, Op state) {
  Op term = add.operand(add.operand(0) == state ? 1 : 0);
  Ops windows;
  if (!FindWindows(term, windows)) return false;
  Rewriter b(add.parent(), {});
  Op updated = state;
  for (Op window : windows) {
    Op old = b.DynamicSlice(state, StartsOf(window), window->operand(1)->dims());
    updated = b.DynamicUpdateSlice(updated, b.Add(old, PartOf(b, term, window)), StartsOf(window));
  }
  if (updated != nullptr) add.ReplaceAllUsesWith(updated);
  return updated != nullptr;
}

// The adds that lead from an element of the state to its next value, in order, each with the
// number of the operand that they lead through.
std::vector<HloInstruction::Use> ChainOfAdds(const HloComputation& body, int64_t element) {
  absl::flat_hash_map<Op, HloInstruction::Use> reached_from;
  Op last = Element(body.root(), element);
  for (Ops pending = {last}; !pending.empty();) {
    Op x = pending.back();
    pending.pop_back();
    if (ParameterElement(*x) == element) {
      std::vector<HloInstruction::Use> chain;
      for (; x != last; x = chain.back().user) chain.push_back(reached_from.at(x));
      return chain;
    }
    for (int64_t i = 0; x->is(Opcode::kAdd) && i < 2; ++i) {
      if (reached_from.try_emplace(x->operand(i), HloInstruction::Use{x, i}).second)
        pending.push_back(x->operand(i));
    }
  }
  return {};
}

bool Accumulate(HloInstruction& loop) {
  bool changed = false;
  for (int64_t element = 0; element < ElementCount(loop.shape()); ++element) {
    Op initial = Element(loop.operand(0), element);
    if (!initial->shape().is_array() || !(IsInteger(initial->type()) || IsSplat(initial, 0)))
      continue;
    for (const auto& [add, operand] : ChainOfAdds(*loop.callee(), element)) {
      changed |= AddInPlace(*add, add->operand(operand));
    }
  }
  if (changed) loop.callee()->RemoveDeadInstructions();
  return changed;
}

}  // namespace

absl::StatusOr<bool> AccumulateInPlace(HloModule& module, const PassOptions&) {
  return EditLoopBodies(module, Accumulate);
}

}  // namespace kiln
