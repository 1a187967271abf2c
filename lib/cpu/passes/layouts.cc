// A kernel can read and write any layout through its index maps, so changing how an array is stored
// needs no rule for any op: its writer ends with a transpose, and its readers start by undoing it.
#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "analysis/call_graph.h"
#include "cpu/loop_plan.h"
#include "cpu/passes/fuse.h"
#include "cpu/passes/known_weights.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "passes/control/rebuild.h"
#include "passes/fusion/outline.h"

namespace kiln::cpu {
namespace {

// The order that puts the long dimension before the short trailing ones last, or nothing.
Dims LongLast(const Shape& shape) {
  if (!shape.is_array()) return {};
  const Dims& dims = shape.dims();
  const auto last_above = [&](int64_t most) {
    return dims.rend() -
           std::find_if(dims.rbegin(), dims.rend(), [&](int64_t n) { return n > most; }) - 1;
  };
  for (int64_t most : {kLongDimension, kShortDimension}) {
    const int64_t dim = last_above(most);
    const int64_t short_part = Product(Dims(dims.begin() + dim + 1, dims.end()));
    if (dim < 0 || short_part > kLargestShortPart) continue;
    return short_part > 1 ? Join(Complement(shape.rank(), {dim}), Dims{dim}) : Dims();
  }
  return {};
}

Shape Turned(const Shape& shape) { return {shape.type(), Pick(shape.dims(), LongLast(shape))}; }

Op AddTranspose(Op x, const Dims& order) {
  return x->parent().Add(Opcode::kTranspose, Shape(x->type(), Pick(x->dims(), order)), {x},
                         DimsAttrs{order});
}

Op AddTransposingKernel(Op x, const Dims& order) {
  Op transpose = AddTranspose(x, order);
  transpose->set_name("turned");
  transpose->set_source(x->source());
  Op kernel = Outline({transpose}, [](auto&) { return false; }, {.kind = FusionAttrs::Kind::kLoop});
  x->parent().Remove(transpose);
  return kernel;
}

bool IsLoopKernel(const HloInstruction& op) {
  return op.is(Opcode::kFusion) && op.attrs<FusionAttrs>().kind == FusionAttrs::Kind::kLoop;
}

bool CanReadTurned(const HloInstruction::Use& use) {
  if (use.user->operand_count() > kMostTurnedOperands) return false;
  return IsLoopKernel(*use.user) || (use.user->is(Opcode::kFusion) && use.operand > 0 &&
                                     use.user->callee()->root()->is(Opcode::kDynamicUpdateSlice));
}

// For each operand of a kernel, and then its result, whether it is turned.
using Turns = std::vector<bool>;

// Fills `body`, which is empty.
void CopyTurned(const HloComputation& original, const Turns& turns, HloComputation& body) {
  Ops arguments;
  for (const HloInstruction* parameter : original.parameters()) {
    const Shape& shape = parameter->shape();
    arguments.push_back(turns[arguments.size()] ? AddTranspose(body.AddParameter(Turned(shape)),
                                                               InversePermutation(LongLast(shape)))
                                                : body.AddParameter(shape));
  }
  Op root = body.AddInlined(original, arguments);
  body.set_root(turns.back() ? AddTranspose(root, LongLast(root->shape())) : root);
}

void Turn(HloInstruction& kernel, const Turns& turns) {
  HloComputation* body = kernel.parent().module().AddComputation("fused");
  CopyTurned(*kernel.callee(), turns, *body);
  kernel.set_callee(0, body);
  kernel.set_shape(body->root()->shape());
}

void TurnConstant(Op constant) {
  Builder b(constant->parent());
  const absl::StatusOr<Op> turned =
      Precompute(b, AddTranspose(constant, LongLast(constant->shape())));
  KILN_CHECK(turned.ok());
  constant->ReplaceAllUsesWith(*turned);
  RemoveIfUnused(constant);
}

class Chooser {
 public:
  // `loop` is given if the computation is its body.
  Chooser(HloComputation& computation, Op loop, const Machine& machine)
      : computation_(computation), loop_(loop), machine_(machine) {}

  bool Run() {
    if (loop_ != nullptr && loop_->shape().is_tuple()) FindState();
    for (Op op : computation_.PostOrder()) {
      if (array_of_.contains(op) || LongLast(op->shape()).empty()) continue;
      if (std::ranges::none_of(op->uses(), CanReadTurned)) continue;
      const bool is_private = (IsLoopKernel(*op) || op->is(Opcode::kConstant)) && !op->IsRoot() &&
                              std::ranges::all_of(op->uses(), CanReadTurned);
      AddArray({.holders = {op}, .needs_copy = !is_private});
    }
    std::vector<bool> seen(arrays_.size());
    for (int64_t i = 0; i < std::ssize(arrays_); ++i) {
      if (!seen[i]) Choose(Connected(i, seen));
    }
    return Commit();
  }

 private:
  struct Array {
    // The ops that give it: one, or for loop state the reads of its element and its next value.
    Ops holders;
    // Something needs it row-major, so a turned array would be a second one.
    bool needs_copy = false;
    std::optional<int64_t> element;
    Ops kernels;
    bool is_turned = false;
  };

  void AddArray(Array array) {
    for (Op holder : array.holders) {
      array_of_[holder] = std::ssize(arrays_);
      if (holder->is(Opcode::kFusion) && !array.needs_copy) array.kernels.push_back(holder);
      for (const auto& use : holder->uses()) {
        if (CanReadTurned(use)) array.kernels.push_back(use.user);
      }
    }
    arrays_.push_back(std::move(array));
  }

  void FindState() {
    Op root = computation_.root();
    std::vector<Ops> readers(root->operand_count());
    std::vector<bool> suits_condition(readers.size(), true);
    for (const Read& read : Reads(computation_.parameter(0)))
      readers[read.element].push_back(read.reader);
    for (const Read& read : Reads(loop_->callee(1)->parameter(0))) {
      if (!std::ranges::all_of(read.reader->uses(), CanReadTurned))
        suits_condition[read.element] = false;
    }
    for (int64_t i = 0; i < root->operand_count(); ++i) {
      Op next = root->operand(i);
      if (LongLast(next->shape()).empty() || !suits_condition[i]) continue;
      if (IsLoopKernel(*next)) readers[i].push_back(next);
      const auto is_private = [&](Op holder) {
        return std::ranges::all_of(holder->uses(), [&](const auto& use) {
          return use.user == root ? use.operand == i : CanReadTurned(use);
        });
      };
      if ((IsLoopKernel(*next) || IsInvariant(*loop_, i)) &&
          std::ranges::all_of(readers[i], is_private)) {
        AddArray({.holders = readers[i], .element = i});
      }
    }
  }

  // The arrays that share kernels with this one, directly or not.
  Dims Connected(int64_t first, std::vector<bool>& seen) const {
    Dims group = {first};
    seen[first] = true;
    for (size_t i = 0; i < group.size(); ++i) {
      for (Op kernel : arrays_[group[i]].kernels) {
        for (Op op : Join(kernel->operands(), Ops{kernel})) {
          const auto found = array_of_.find(op);
          if (found == array_of_.end() || seen[found->second]) continue;
          seen[found->second] = true;
          group.push_back(found->second);
        }
      }
    }
    return group;
  }

  Turns TurnsOf(Op kernel) const {
    const auto turned = [&](Op op) -> const Array* {
      const auto found = array_of_.find(op);
      return found != array_of_.end() && arrays_[found->second].is_turned ? &arrays_[found->second]
                                                                          : nullptr;
    };
    Turns turns;
    for (int64_t i = 0; i < kernel->operand_count(); ++i) {
      turns.push_back(turned(kernel->operand(i)) != nullptr && CanReadTurned({kernel, i}));
    }
    turns.push_back(turned(kernel) != nullptr && !turned(kernel)->needs_copy);
    return turns;
  }

  double Cycles(const HloInstruction& value) {
    return TotalCycles(PlanLoops(WholeFill(value), context_, machine_));
  }

  double KernelCycles(Op kernel) {
    const Turns turns = TurnsOf(kernel);
    const auto [known, is_new] = cycles_.try_emplace({kernel, turns});
    if (is_new) {
      HloModule trials("trials");
      HloComputation& trial = *trials.AddComputation("trial");
      CopyTurned(*kernel->callee(), turns, trial);
      known->second = Cycles(IsLoopKernel(*kernel) ? *trial.root() : *trial.root()->operand(1));
      if (turns.back()) known->second += kCopyCyclesPerByte * BytesThatLoseTheirRows(*kernel);
    }
    return known->second;
  }

  // Kernels that pass each other blocks of rows keep large arrays out of memory. A result whose
  // first dimension moves has no such blocks.
  double BytesThatLoseTheirRows(HloInstruction& kernel) const {
    const Dims& dims = kernel.dims();
    if (Product(Dims(dims.begin(), dims.begin() + LongLast(kernel.shape()).back())) > 1) return 0;
    int64_t bytes = 0;
    for (Op op : Join(kernel.operands(), Ops{&kernel})) {
      if (IsLoopKernel(*op) && op->shape().byte_size() > machine_.l2_bytes / 2)
        bytes += op->shape().byte_size();
    }
    return static_cast<double>(bytes);
  }

  double TurningCycles(const Array& array) {
    if (!array.needs_copy && !array.element) return 0;
    const Shape& shape = array.holders[0]->shape();
    HloModule trials("trials");
    HloComputation& trial = *trials.AddComputation("trial");
    const double copy = Cycles(*AddTranspose(trial.AddParameter(shape), LongLast(shape))) +
                        kCopyCyclesPerByte * static_cast<double>(shape.byte_size());
    return array.element ? copy / kAssumedTrips : copy;
  }

  // Of all that depends on the layouts of these arrays.
  double Cycles(const Dims& group) {
    double cycles = 0;
    std::set<Op> counted;
    for (int64_t i : group) {
      const Array& array = arrays_[i];
      if (array.is_turned) cycles += TurningCycles(array);
      for (Op kernel : array.kernels) {
        if (counted.insert(kernel).second) cycles += KernelCycles(kernel);
      }
    }
    return cycles;
  }

  // One turned array seldom pays among row-major ones, so this turns all, then turns back each
  // that is better off as it was.
  void Choose(const Dims& group) {
    const double before = Cycles(group);
    for (int64_t i : group) arrays_[i].is_turned = true;
    for (int64_t i : group) {
      const double turned = Cycles(Dims{i});
      arrays_[i].is_turned = false;
      const double as_it_was = Cycles(Dims{i});
      arrays_[i].is_turned = turned < as_it_was;
    }
    if (Cycles(group) < kWorthwhileShare * before) return;
    for (int64_t i : group) arrays_[i].is_turned = false;
  }

  bool Commit() {
    bool changed = false;
    std::vector<std::pair<Op, Turns>> edits;
    for (Op op : computation_.PostOrder()) {
      if (!op->is(Opcode::kFusion)) continue;
      if (Turns turns = TurnsOf(op); std::ranges::count(turns, true) > 0)
        edits.emplace_back(op, std::move(turns));
    }
    Dims elements;
    for (const Array& array : arrays_) {
      if (!array.is_turned) continue;
      changed = true;
      if (array.element) elements.push_back(*array.element);
      Op original = array.holders[0];
      if (original->is(Opcode::kConstant) && !array.needs_copy) TurnConstant(original);
      if (!array.needs_copy) continue;
      const std::vector<HloInstruction::Use> uses = original->uses();
      Op copy = AddTransposingKernel(original, LongLast(original->shape()));
      for (const auto& use : uses) {
        if (CanReadTurned(use)) use.user->SetOperand(use.operand, copy);
      }
    }
    for (const auto& [kernel, turns] : edits) Turn(*kernel, turns);
    if (!elements.empty()) TurnState(elements);
    return changed;
  }

  // The body's kernels are already turned. `elements` is sorted.
  void TurnState(const Dims& elements) {
    const std::vector<Shape> old_shapes = loop_->shape().elements();
    const auto is_turned = [&](int64_t i) { return std::ranges::binary_search(elements, i); };
    std::vector<Shape> shapes = old_shapes;
    Ops initial = loop_->operand(0)->operands();
    for (int64_t i : elements) {
      shapes[i] = Turned(shapes[i]);
      initial[i] = AddTransposingKernel(initial[i], LongLast(old_shapes[i]));
    }
    const Shape state = Shape::Tuple(shapes);
    loop_->SetOperand(0, loop_->parent().Add(Opcode::kTuple, state, initial));
    computation_.root()->set_shape(state);

    HloComputation* condition = computation_.module().AddClone(*loop_->callee(1));
    loop_->set_callee(1, condition);
    for (Op op : condition->PostOrder()) {
      Turns turns;
      for (Op operand : op->operands())
        turns.push_back(is_turned(ParameterElement(*operand).value_or(-1)));
      if (std::ranges::count(turns, true) > 0) Turn(*op, Join(turns, Turns{false}));
    }
    for (Op tuple : {computation_.parameter(0), condition->parameter(0), loop_}) {
      tuple->set_shape(state);
      for (const auto& [reader, i] : Reads(tuple)) {
        reader->set_shape(shapes[i]);
        if (tuple != loop_ || !is_turned(i)) continue;
        reader->ReplaceAllUsesWith(
            AddTransposingKernel(reader, InversePermutation(LongLast(old_shapes[i]))));
      }
    }
  }

  HloComputation& computation_;
  Op loop_;
  const Machine& machine_;
  AffineContext context_;
  std::vector<Array> arrays_;
  std::map<Op, int64_t> array_of_;
  std::map<std::pair<Op, Turns>, double> cycles_;
};

}  // namespace

absl::StatusOr<bool> ChooseLayouts(HloModule& module, const Machine& machine) {
  bool changed = EditLoopBodies(
      module, [&](HloInstruction& loop) { return Chooser(*loop.callee(), &loop, machine).Run(); });
  std::set<const HloComputation*> bodies;
  for (const HloComputation* computation : ControlFlowComputations(module)) {
    for (Op op : computation->PostOrder()) {
      if (op->is(Opcode::kWhile)) bodies.insert(op->callee());
    }
  }
  for (HloComputation* computation : ControlFlowComputations(module)) {
    if (!bodies.contains(computation)) changed |= Chooser(*computation, nullptr, machine).Run();
  }
  return module.RemoveDeadComputations() || changed;
}

}  // namespace kiln::cpu
