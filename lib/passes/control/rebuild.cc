#include "passes/control/rebuild.h"

#include <algorithm>
#include <utility>

#include "ir/dims.h"

namespace kiln {
namespace {

Op AddTuple(HloComputation& computation, Ops elements) {
  std::vector<Shape> shapes;
  for (Op element : elements) shapes.push_back(element->shape());
  return computation.Add(Opcode::kTuple, Shape::Tuple(std::move(shapes)), std::move(elements));
}

Op AddElement(Op tuple, int64_t index) {
  return tuple->parent().Add(Opcode::kGetTupleElement, tuple->shape().elements()[index], {tuple},
                             IndexAttrs{index});
}

// The same tuple, taken apart and put together.
Op Reassemble(Op tuple) {
  Ops elements;
  for (int64_t i = 0; i < ElementCount(tuple->shape()); ++i)
    elements.push_back(AddElement(tuple, i));
  return AddTuple(tuple->parent(), std::move(elements));
}

bool ExposeReads(Op value) {
  if (!value->shape().is_tuple()) return false;
  std::vector<HloInstruction::Use> whole_uses = value->uses();
  std::erase_if(whole_uses, [](const auto& use) { return use.user->is(Opcode::kGetTupleElement); });
  if (whole_uses.empty() && !value->IsRoot()) return false;
  Op whole = Reassemble(value);
  for (const auto& [user, operand] : whole_uses) user->SetOperand(operand, whole);
  if (value->IsRoot()) value->parent().set_root(whole);
  return true;
}

bool HidesElements(Op value) { return value->shape().is_tuple() && !value->is(Opcode::kTuple); }

bool ExposeElements(HloInstruction& op) {
  bool changed = ExposeReads(&op);
  for (int64_t i = 0; i < op.operand_count(); ++i) {
    if (!HidesElements(op.operand(i))) continue;
    op.SetOperand(i, Reassemble(op.operand(i)));
    changed = true;
  }
  for (HloComputation* callee : op.callees()) {
    changed |= ExposeReads(callee->parameter(0));
    if (!HidesElements(callee->root())) continue;
    callee->set_root(Reassemble(callee->root()));
    changed = true;
  }
  return changed;
}

Ops PickElements(Op made, const Dims& indices) {
  Ops elements;
  for (int64_t index : indices) elements.push_back(Element(made, index));
  return elements;
}

// What the callees of one operand receive: its kept elements, then the outer values that they need.
class Argument {
 public:
  Argument(Op old, const Inputs& inputs, const std::vector<HloComputation*>& callees)
      : kept_(inputs.kept), outer_(inputs.outer) {
    Ops elements = PickElements(old, kept_);
    for (const HloComputation* callee : callees) {
      for (Op x : callee->PostOrder()) {
        if (!outer_.contains(x)) continue;
        Op source = outer_.at(x);
        if (source->is(Opcode::kBroadcast)) source = source->operand(0);
        if (!IsCopied(source) && positions_.try_emplace(source, elements.size()).second) {
          elements.push_back(source);
        }
      }
    }
    tuple_ = AddTuple(old->parent(), std::move(elements));
  }

  Op tuple() const { return tuple_; }

  // A computation that takes this argument and has no root yet, and the copy in it of each of
  // `callee`'s instructions by id: null for those that need an element that was dropped.
  std::pair<HloComputation*, Ops> Copy(const HloComputation& callee) const {
    HloComputation* copy = callee.module().AddComputation(callee.name());
    Op parameter = copy->AddParameter(tuple_->shape());
    Ops copies(callee.id_limit());
    for (Op x : callee.PostOrder()) {
      Ops operands = x->operands();
      for (Op& operand : operands) operand = copies[operand->id()];
      if (outer_.contains(x)) {
        copies[x->id()] = Import(outer_.at(x), parameter);
      } else if (const std::optional<int64_t> element = ParameterElement(*x)) {
        const auto at = std::lower_bound(kept_.begin(), kept_.end(), *element);
        if (at != kept_.end() && *at == *element)
          copies[x->id()] = AddElement(parameter, at - kept_.begin());
      } else if (!x->is(Opcode::kParameter) &&
                 std::count(operands.begin(), operands.end(), nullptr) == 0) {
        copies[x->id()] = copy->AddClone(*x, std::move(operands));
      }
    }
    return {copy, std::move(copies)};
  }

 private:
  static bool IsCopied(Op x) { return x->is(Opcode::kConstant) || x->is(Opcode::kIota); }

  Op Import(Op value, Op parameter) const {
    auto import_source = [&](Op source) {
      return IsCopied(source) ? parameter->parent().AddClone(*source, {})
                              : AddElement(parameter, positions_.at(source));
    };
    if (!value->is(Opcode::kBroadcast)) return import_source(value);
    return parameter->parent().AddClone(*value, {import_source(value->operand(0))});
  }

  const Dims& kept_;
  const OuterValues& outer_;
  absl::flat_hash_map<Op, int64_t> positions_;
  Op tuple_;
};

Ops CopiesOf(Ops originals, const Ops& copies) {
  for (Op& x : originals) x = copies[x->id()];
  return originals;
}

HloComputation* Finish(HloComputation* computation, Op root) {
  computation->set_root(root);
  computation->RemoveDeadInstructions();
  return computation;
}

// `kept` lists the elements of the old result that the new one starts with.
void ReplaceOp(HloInstruction& old, const Dims& kept, Ops operands,
               std::vector<HloComputation*> callees) {
  HloComputation& parent = old.parent();
  const Shape shape = callees[0]->root()->shape();
  Op rebuilt = parent.Add(old.opcode(), shape, std::move(operands), NoAttrs{}, std::move(callees));
  rebuilt->set_name(old.name());
  rebuilt->set_source(old.source());
  for (const auto& [reader, element] : Reads(&old)) {
    const int64_t position = std::lower_bound(kept.begin(), kept.end(), element) - kept.begin();
    if (!reader->uses().empty() || reader->IsRoot()) {
      reader->ReplaceAllUsesWith(AddElement(rebuilt, position));
    }
    if (reader != &old) parent.Remove(reader);
  }
  parent.Remove(&old);
}

}  // namespace

bool VisitControlFlow(HloModule& module, const std::function<bool(HloInstruction&)>& visit) {
  bool changed = false;
  for (HloComputation* computation : Computations(module)) {
    Ops ops = computation->PostOrder();
    std::erase_if(ops, [](Op x) { return !x->is(Opcode::kWhile) && !x->is(Opcode::kConditional); });
    for (auto it = ops.rbegin(); it != ops.rend(); ++it) {
      changed |= ExposeElements(**it);
      changed |= visit(**it);
    }
    if (!ops.empty()) changed |= computation->RemoveDeadInstructions();
  }
  return module.RemoveDeadComputations() || changed;
}

bool EditLoopBodies(HloModule& module, const std::function<bool(HloInstruction&)>& visit) {
  absl::flat_hash_map<const HloComputation*, int64_t> callers;
  for (const HloComputation* computation : Computations(module)) {
    for (Op op : computation->PostOrder()) {
      for (const HloComputation* callee : op->callees()) ++callers[callee];
    }
  }
  return VisitControlFlow(module, [&](HloInstruction& loop) {
    if (!loop.is(Opcode::kWhile)) return false;
    const bool is_shared = callers[loop.callee()]-- > 1;
    if (is_shared) loop.set_callee(0, module.AddClone(*loop.callee()));
    return visit(loop) || is_shared;
  });
}

int64_t ElementCount(const Shape& shape) {
  return shape.is_tuple() ? std::ssize(shape.elements()) : 1;
}

Op Element(Op made, int64_t index) {
  return made->shape().is_tuple() ? made->operand(index) : made;
}

std::optional<int64_t> ParameterElement(const HloInstruction& x) {
  if (x.is(Opcode::kParameter) && !x.shape().is_tuple()) return 0;
  if (!x.is(Opcode::kGetTupleElement) || !x.operand(0)->is(Opcode::kParameter)) return std::nullopt;
  return x.attrs<IndexAttrs>().index;
}

bool IsInvariant(const HloInstruction& loop, int64_t element) {
  return ParameterElement(*Element(loop.callee(0)->root(), element)) == element;
}

std::vector<Read> Reads(Op value) {
  if (!value->shape().is_tuple()) return {{value, 0}};
  std::vector<Read> reads;
  for (Op user : value->Users()) reads.push_back({user, user->attrs<IndexAttrs>().index});
  return reads;
}

Op AddState(HloInstruction& loop, Op initial) {
  HloComputation& body = *loop.callee(0);
  loop.SetOperand(0, AddTuple(loop.parent(), Join(loop.operand(0)->operands(), Ops{initial})));
  loop.set_callee(1, body.module().AddClone(*loop.callee(1)));
  for (Op state : {&loop, body.parameter(0), loop.callee(1)->parameter(0)})
    state->set_shape(loop.operand(0)->shape());
  Op read = AddElement(body.parameter(0), body.root()->operand_count());
  body.set_root(AddTuple(body, Join(body.root()->operands(), Ops{read})));
  return read;
}

void RebuildWhile(HloInstruction& loop, const Inputs& state) {
  const Argument argument(loop.operand(0), state, loop.callees());
  const auto [body, in_body] = argument.Copy(*loop.callee(0));
  Ops next = CopiesOf(PickElements(loop.callee(0)->root(), state.kept), in_body);
  while (std::ssize(next) < argument.tuple()->operand_count()) {
    next.push_back(AddElement(body->parameter(0), std::ssize(next)));
  }
  const auto [condition, in_condition] = argument.Copy(*loop.callee(1));
  ReplaceOp(loop, state.kept, {argument.tuple()},
            {Finish(body, AddTuple(*body, std::move(next))),
             Finish(condition, in_condition[loop.callee(1)->root()->id()])});
}

void RebuildConditional(HloInstruction& conditional, const std::vector<Inputs>& branches,
                        const Dims& kept_results) {
  Ops operands = {conditional.operand(0)};
  std::vector<HloComputation*> callees;
  for (size_t i = 0; i < branches.size(); ++i) {
    HloComputation* old = conditional.callee(i);
    const Argument argument(conditional.operand(1 + i), branches[i], {old});
    const auto [branch, copies] = argument.Copy(*old);
    Ops results = CopiesOf(PickElements(old->root(), kept_results), copies);
    operands.push_back(argument.tuple());
    callees.push_back(Finish(branch, AddTuple(*branch, std::move(results))));
  }
  ReplaceOp(conditional, kept_results, std::move(operands), std::move(callees));
}

}  // namespace kiln
