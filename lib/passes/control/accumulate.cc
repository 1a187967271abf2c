// A sparse term is an array of zeros with a few windows set. Adding +0 changes nothing but -0, so a
// sum that holds no -0 needs only the windows. A sum is -0 only if both its terms are, so one that
// starts at +0 never is.
#include <algorithm>
#include <functional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "analysis/call_graph.h"
#include "analysis/thresholds.h"
#include "ir/status.h"
#include "kiln/formula.h"
#include "passes/control/rebuild.h"
#include "passes/passes.h"
#include "passes/simplify/rules.h"

namespace kiln {
namespace {

using namespace formula;
using enum Opcode;

Op UpdatesOf(Op term) {
  return term->is(kScatter) ? term->operand(2) : term->operand(term->is(kPad) ? 0 : 1);
}

bool IsSparseTerm(Op x) {
  const bool is_scatter =
      x->is(kScatter) && x->operand_count() == 3 && CombinerOpcode(*x->callee()) == kAdd;
  if (!is_scatter && !x->is(kDynamicUpdateSlice) && !OnlyAddsEdges(*x)) return false;
  if (x->is(kPad) && x->shape().element_count() < kLargeArray) return false;
  return IsSplat(x->operand(x->is(kPad) ? 1 : 0), 0) &&
         UpdatesOf(x)->shape().element_count() * (is_scatter ? kSparseScatter : kSparseWindow) <=
             x->shape().element_count();
}

// ((base + terms[0]) + terms[1]) + ..., with no base if all are sparse.
struct SparseSum {
  explicit SparseSum(Op x) {
    while (x->is(kAdd) && (terms.empty() || x->uses().size() == 1)) {
      const int side = IsSparseTerm(x->operand(1)) ? 1 : 0;
      if (!IsSparseTerm(x->operand(side))) break;
      terms.push_back(x->operand(side));
      adds.push_back(x);
      x = x->operand(1 - side);
    }
    if (IsSparseTerm(x)) {
      terms.push_back(x);
    } else {
      base = x;
    }
    std::ranges::reverse(terms);
  }

  Op base = nullptr;
  Ops terms, adds;
};

Values StartsOf(Builder& b, Op window) {
  if (!window->is(kPad))
    return ValuesOf(b, {window->operands().begin() + 2, window->operands().end()});
  Values starts;
  for (const Padding& padding : window->attrs<PadAttrs>().padding)
    starts.push_back(Full(b, Shape(ElementType::kS64, {}), static_cast<double>(padding.low)));
  return starts;
}

// The elements of `x` that the term sets, in the shape of its updates.
Value ReadWindows(Value x, Op term) {
  const Dims& dims = UpdatesOf(term)->dims();
  if (!term->is(kScatter))
    return x.With(x.builder->DynamicSlice(x.op, OpsOf(StartsOf(*x.builder, term)), dims));
  const auto& to = term->attrs<ScatterAttrs>();
  Dims sizes(x.rank(), 1);
  const Dims spanned =
      Complement(x.rank(), Join(to.inserted_window_dims, to.operand_batching_dims));
  for (size_t i = 0; i < spanned.size(); ++i) sizes[spanned[i]] = dims[to.update_window_dims[i]];
  return Apply(
      kGather, {x, x.With(term->operand(1))},
      GatherAttrs{to.update_window_dims, to.inserted_window_dims, to.scatter_dims_to_operand_dims,
                  to.index_vector_dim, sizes, to.operand_batching_dims, to.indices_batching_dims});
}

Value WriteWindows(Value x, Op term, Value updates) {
  if (!term->is(kScatter))
    return Apply(kDynamicUpdateSlice, Join(Values{x, updates}, StartsOf(*x.builder, term)));
  const Shape scalar(x.type(), {});
  return Apply(kScatter, {x, x.With(term->operand(1)), updates}, term->attrs(),
               {Function(x, "second", {scalar, scalar}, [](const Values& p) { return p[1]; })});
}

// Adds sparse terms into sums that hold no -0, and rounds as the program does. Terms that the
// program adds to each other first are summed in a spare array of zeros, which is then moved into
// the sum window by window, and so is zero again.
class Accumulator {
 public:
  explicit Accumulator(std::function<Value()> new_zeros) : new_zeros_(std::move(new_zeros)) {}

  Value AddEach(Value sum, const Ops& terms, bool is_zero, size_t level = 0) {
    for (Op term : terms) {
      const Value updates = sum.With(UpdatesOf(term));
      if (!term->is(kScatter)) {
        sum = WriteWindows(sum, term, ReadWindows(sum, term) + updates);
      } else if (is_zero || !IsFloat(sum.type()) || term->attrs<ScatterAttrs>().unique_indices) {
        sum = Apply(kScatter, {sum, sum.With(term->operand(1)), updates}, term->attrs(),
                    term->callees());
      } else {
        sum = AddTotal(sum, {term}, level);
      }
      is_zero = false;
    }
    return sum;
  }

  Value AddTotal(Value sum, const Ops& terms, size_t level = 0) {
    if (spares_.size() == level) spares_.push_back(new_zeros_());
    Value total = AddEach(spares_[level], terms, /*is_zero=*/true, level + 1);
    for (Op term : terms) {
      const Value part = ReadWindows(total, term);
      sum = WriteWindows(sum, term, ReadWindows(sum, term) + part);
      total = WriteWindows(total, term, Like(part, 0));
    }
    spares_[level] = total;
    return sum;
  }

  // In the order that they were made.
  const Values& spares() const { return spares_; }

 private:
  std::function<Value()> new_zeros_;
  Values spares_;
};

// The sum of the terms if all their updates were -0: +0, but where every term has a window.
Value SumOfZeros(Builder& b, const Ops& terms) {
  const Shape& shape = terms[0]->shape();
  const Value zeros = Zeros(b, shape);
  if (!IsFloat(shape.type()) || std::ranges::any_of(terms, [](Op x) { return x->is(kScatter); }))
    return zeros;
  Value is_shared = Full(b, shape.WithType(ElementType::kPred), 1);
  for (int64_t d = 0; d < shape.rank(); ++d) {
    const Shape index(ElementType::kS64, {});
    Value begin = Zeros(b, index), end = Full(b, index, static_cast<double>(shape.dim(d)));
    for (Op term : terms) {
      const auto size = static_cast<double>(UpdatesOf(term)->dims()[d]);
      if (size == static_cast<double>(shape.dim(d))) continue;
      Value start = StartsOf(b, term)[d];
      start = IsSigned(start.type()) ? Convert(Max(start, 0), index.type())
                                     : Convert(start, ElementType::kU64);
      start = Convert(Min(start, static_cast<double>(shape.dim(d)) - size), index.type());
      begin = Max(begin, start);
      end = Min(end, start + size);
    }
    const Value position = Iota(b, shape.WithType(index.type()), d);
    is_shared = is_shared & (position >= Broadcast(begin, shape.dims())) &
                (position < Broadcast(end, shape.dims()));
  }
  return Select(is_shared, Like(zeros, -0.0), zeros);
}

bool IsWorthwhile(const SparseSum& sum) {
  const int64_t stored = std::ranges::count_if(sum.terms, [](Op x) { return !x->is(kPad); });
  return !sum.adds.empty() && sum.adds[0]->shape().element_count() >= kLargeArray &&
         (stored > 1 || std::ssize(sum.terms) > kMostFusedPads);
}

absl::StatusOr<bool> AccumulateSums(HloComputation& computation) {
  Builder b(computation);
  const Ops order = computation.PostOrder();
  absl::flat_hash_set<Op> seen;
  bool changed = false;
  for (auto op = order.rbegin(); op != order.rend(); ++op) {
    if (!(*op)->is(kAdd) || seen.contains(*op)) continue;
    const SparseSum sum(*op);
    seen.insert(sum.adds.begin(), sum.adds.end());
    if (!IsWorthwhile(sum)) continue;
    Value total = SumOfZeros(b, sum.terms);
    if (sum.base != nullptr) total = total.With(sum.base) + total;
    total = Accumulator([&] {
              return Zeros(b, (*op)->shape());
            }).AddEach(total, sum.terms, sum.base == nullptr);
    KILN_RETURN_IF_ERROR(At(**op, b.status()));
    (*op)->ReplaceAllUsesWith(total.op);
    changed = true;
  }
  if (changed) computation.RemoveDeadInstructions();
  return changed;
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
    for (int64_t i = 0; x->is(kAdd) && i < 2; ++i) {
      if (reached_from.try_emplace(x->operand(i), HloInstruction::Use{x, i}).second)
        pending.push_back(x->operand(i));
    }
  }
  return {};
}

bool AccumulateElement(HloInstruction& loop, int64_t element) {
  const Shape shape = loop.shape().elements()[element];
  Builder outside(loop.parent()), b(*loop.callee());
  const int64_t first_spare = ElementCount(loop.shape());
  Accumulator accumulator([&] { return Value{&b, AddState(loop, Zeros(outside, shape).op)}; });
  bool changed = false;
  for (const auto& [add, operand] : ChainOfAdds(*loop.callee(), element)) {
    const SparseSum addend(add->operand(1 - operand));
    if (addend.base != nullptr) continue;
    const Value state = {&b, add->operand(operand)};
    const Value next = addend.terms.size() == 1 || !IsFloat(shape.type())
                           ? accumulator.AddEach(state, addend.terms, /*is_zero=*/false)
                           : accumulator.AddTotal(state, addend.terms);
    KILN_CHECK(b.status().ok());
    add->ReplaceAllUsesWith(next.op);
    changed = true;
  }
  for (int64_t i = first_spare; Value spare : accumulator.spares())
    loop.callee()->root()->SetOperand(i++, spare.op);
  return changed;
}

bool AccumulateState(HloInstruction& loop) {
  bool changed = false;
  for (int64_t element = std::ssize(loop.shape().elements()); element-- > 0;) {
    Op initial = Element(loop.operand(0), element);
    if (initial->shape().is_array() && (IsInteger(initial->type()) || IsSplat(initial, 0)))
      changed |= AccumulateElement(loop, element);
  }
  if (changed) loop.callee()->RemoveDeadInstructions();
  return changed;
}

// f(x, update(splat, u)) => update(f(x, splat), f(window of x, u)), which stores one array, not
// two.
Op ApplyAroundUpdate(Rewriter& b, HloInstruction& op) {
  const auto update = std::ranges::find_if(op.operands(), [&](Op x) {
    return x->is(kDynamicUpdateSlice) && RepeatedElement(x->operand(0)) && IsUsedOnlyBy(*x, op) &&
           kSparseWindow * x->operand(1)->shape().element_count() <= x->shape().element_count();
  });
  if (update == op.operands().end() || op.shape().element_count() < kLargeArray) return nullptr;
  Ops around, inside;
  for (Op x : op.operands()) {
    if (x->dims() != op.dims()) return nullptr;
    around.push_back(x == *update ? x->operand(0) : x);
    inside.push_back(x == *update ? x->operand(1) : ReadWindows({&b, x}, *update).op);
  }
  return WriteWindows({&b, b.Like(op, around, op.dims())}, *update,
                      {&b, b.Like(op, inside, inside[0]->dims())})
      .op;
}

}  // namespace

absl::StatusOr<bool> AccumulateInPlace(HloModule& module, const PassOptions& options) {
  bool changed = EditLoopBodies(module, AccumulateState);
  for (HloComputation* computation : ControlFlowComputations(module)) {
    KILN_ASSIGN_OR_RETURN(const bool accumulated, AccumulateSums(*computation));
    changed |= accumulated;
  }
  KILN_ASSIGN_OR_RETURN(const bool applied, ApplyRules({{kAnyElementwise, ApplyAroundUpdate}},
                                                       ControlFlowComputations(module), options));
  return changed || applied;
}

}  // namespace kiln
