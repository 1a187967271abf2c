#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "analysis/call_graph.h"
#include "cpu/loop_plan.h"
#include "cpu/passes/fuse.h"
#include "cpu/passes/turning.h"
#include "cpu/thresholds.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "passes/control/rebuild.h"

namespace kiln::cpu {
namespace {

// The orders worth trying, the likeliest first. Each moves one long dimension behind shorter ones.
std::vector<Dims> OrdersFor(const Shape& shape) {
  if (!shape.is_array()) return {};
  const Dims& dims = shape.dims();
  const auto last_above = [&](int64_t most) {
    return dims.rend() -
           std::find_if(dims.rbegin(), dims.rend(), [&](int64_t n) { return n > most; }) - 1;
  };
  const bool is_small_batch = !dims.empty() && dims[0] >= kLongDimension && dims.back() < dims[0] &&
                              dims.back() % kLongDimension != 0 &&
                              shape.byte_size() <= kLargestTurnedBatch;
  std::vector<Dims> orders;
  for (int64_t dim : {last_above(kLongDimension), last_above(kShortDimension),
                      is_small_batch ? int64_t{0} : -1}) {
    const int64_t short_part = Product(Dims(dims.begin() + dim + 1, dims.end()));
    if (dim < 0 || short_part == 1) continue;
    if (short_part > kLargestShortPart && !(dim == 0 && is_small_batch)) continue;
    const Dims order = Join(Complement(shape.rank(), {dim}), Dims{dim});
    if (std::ranges::count(orders, order) == 0) orders.push_back(order);
  }
  return orders;
}

bool CanReadTurned(const HloInstruction::Use& use) {
  if (use.user->operand_count() > kMostTurnedOperands) return false;
  return IsLoopKernel(*use.user) || (IsUpdateKernel(*use.user) && use.operand > 0);
}

bool Updates(const HloInstruction::Use& use) {
  return IsUpdateKernel(*use.user) && use.operand == 0;
}

// Those ops, and all that share their memory by updating it in place.
Ops WithUpdates(Ops chain) {
  std::set<Op> seen(chain.begin(), chain.end());
  for (size_t i = 0; i < chain.size(); ++i) {
    const auto add = [&](Op op) {
      if (seen.insert(op).second) chain.push_back(op);
    };
    Op link = chain[i];
    if (IsUpdateKernel(*link)) add(link->operand(0));
    for (const auto& use : link->uses()) {
      if (Updates(use)) add(use.user);
    }
  }
  return chain;
}

class Chooser {
 public:
  // `loop` is given if the computation is its body.
  Chooser(HloComputation& computation, Op loop, const Machine& machine)
      : computation_(computation), loop_(loop), machine_(machine) {}

  bool Run() {
    if (loop_ != nullptr && loop_->shape().is_tuple()) FindState();
    for (Op op : computation_.PostOrder()) {
      if (array_of_.contains(op) || OrdersFor(op->shape()).empty()) continue;
      const auto is_private = [](Op holder) { return !holder->IsRoot() && IsPrivate(*holder); };
      const bool starts_chain = IsLoopKernel(*op) || (op->is(Opcode::kConstant) &&
                                                      std::ranges::none_of(op->uses(), Updates));
      const Ops chain = starts_chain ? WithUpdates({op}) : Ops();
      if (starts_chain && std::ranges::all_of(chain, is_private)) {
        AddArray({.holders = chain});
      } else if (std::ranges::any_of(op->uses(), CanReadTurned)) {
        AddArray({.holders = {op}, .needs_copy = true});
      }
    }
    std::vector<bool> seen(arrays_.size());
    for (int64_t i = 0; i < std::ssize(arrays_); ++i) {
      if (!seen[i]) Choose(Connected(i, seen));
    }
    return Commit();
  }

 private:
  struct Array {
    // The op that gives it and those that update it; for loop state also the reads of its element.
    Ops holders;
    // Something needs it row-major, so a turned array would be a second one.
    bool needs_copy = false;
    std::optional<int64_t> element;
    Ops kernels;
    // Empty while it is row-major.
    Dims order;

    const Shape& shape() const { return holders[0]->shape(); }
  };

  // Whether only kernels use it, or it is the next value of this element of the state.
  static bool IsPrivate(const HloInstruction& holder, int64_t element = -1) {
    return std::ranges::all_of(holder.uses(), [&](const auto& use) {
      return CanReadTurned(use) || Updates(use) ||
             (use.user->IsRoot() && use.user->is(Opcode::kTuple) && use.operand == element);
    });
  }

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
      if (OrdersFor(next->shape()).empty() || !suits_condition[i]) continue;
      if (std::ranges::count(readers[i], next) == 0) readers[i].push_back(next);
      const Ops holders = WithUpdates(readers[i]);
      const auto can_turn = [&](Op holder) {
        return (IsLoopKernel(*holder) || IsUpdateKernel(*holder) ||
                ParameterElement(*holder) == i) &&
               IsPrivate(*holder, i);
      };
      if (std::ranges::all_of(holders, can_turn)) AddArray({.holders = holders, .element = i});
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
    const auto order = [&](Op op, bool may_be_copy) {
      const auto found = array_of_.find(op);
      if (found == array_of_.end()) return Dims();
      const Array& array = arrays_[found->second];
      return array.needs_copy && !may_be_copy ? Dims() : array.order;
    };
    Turns turns;
    for (int64_t i = 0; i < kernel->operand_count(); ++i)
      turns.push_back(order(kernel->operand(i), CanReadTurned({kernel, i})));
    turns.push_back(order(kernel, false));
    return turns;
  }

  // Of a loop kernel's root, or of a dynamic-update-slice.
  double Cycles(const HloInstruction& root) {
    Fill fill = WholeFill(root.is(Opcode::kDynamicUpdateSlice) ? *root.operand(1) : root);
    fill.offset = [&](const Index& position) { return Linearize(position, IndexDims(root)); };
    return TotalCycles(PlanLoops(fill, context_, machine_));
  }

  double KernelCycles(Op kernel) {
    const Turns turns = TurnsOf(kernel);
    const auto [known, is_new] = cycles_.try_emplace({kernel, turns});
    if (is_new) {
      HloModule trials("trials");
      HloComputation& trial = *trials.AddComputation("trial");
      CopyTurned(*kernel->callee(), turns, trial);
      known->second = Cycles(*trial.root()) +
                      kCopyCyclesPerByte * BytesThatLoseTheirRows(*kernel, turns.back());
    }
    return known->second;
  }

  // Kernels that pass each other blocks of rows keep large arrays out of memory. A result whose
  // first dimension moves has no such blocks.
  double BytesThatLoseTheirRows(HloInstruction& kernel, const Dims& order) const {
    if (order.empty() || Product(Pick(kernel.dims(), Sequence(0, order.back()))) > 1) return 0;
    int64_t bytes = 0;
    for (Op op : Join(kernel.operands(), Ops{&kernel})) {
      if (IsLoopKernel(*op) && op->shape().byte_size() > machine_.l2_bytes / 2)
        bytes += op->shape().byte_size();
    }
    return static_cast<double>(bytes);
  }

  double TurningCycles(const Array& array) {
    if (array.order.empty() || (!array.needs_copy && !array.element)) return 0;
    const auto [copy, is_new] = copy_cycles_.try_emplace({array.holders[0], array.order});
    if (is_new) {
      HloModule trials("trials");
      Op parameter = trials.AddComputation("trial")->AddParameter(array.shape());
      copy->second = Cycles(*AddTranspose(parameter, array.order)) + kKernelCycles +
                     kCopyCyclesPerByte * static_cast<double>(array.shape().byte_size());
    }
    return array.element ? copy->second / kAssumedTrips : copy->second;
  }

  // Of all that depends on the layouts of these arrays.
  double Cycles(const Dims& group) {
    double cycles = 0;
    std::set<Op> counted;
    for (int64_t i : group) {
      const Array& array = arrays_[i];
      cycles += TurningCycles(array);
      for (Op kernel : array.kernels) {
        if (counted.insert(kernel).second) cycles += KernelCycles(kernel);
      }
    }
    return cycles;
  }

  // The sizes of dimension that most of the group's bytes could have last.
  Dims LikelySizes(const Dims& group) const {
    std::map<int64_t, int64_t> bytes;
    for (int64_t i : group) {
      const Shape& shape = arrays_[i].shape();
      for (const Dims& order : OrdersFor(shape))
        bytes[shape.dim(order.back())] += shape.byte_size();
    }
    Dims sizes;
    for (const auto& [size, total] : bytes) sizes.push_back(size);
    std::ranges::sort(sizes, {}, [&](int64_t size) { return std::pair(-bytes[size], size); });
    sizes.resize(std::min<size_t>(sizes.size(), kMostLaneSizes));
    return sizes;
  }

  // Puts a dimension of this size last wherever there is one, then gives each array the order that
  // is best among its neighbours.
  void TurnToward(const Dims& group, int64_t size) {
    for (int64_t i : group) {
      const Shape& shape = arrays_[i].shape();
      const std::vector<Dims> orders = OrdersFor(shape);
      const auto fitting = std::ranges::find(
          orders, size, [&](const Dims& order) { return shape.dim(order.back()); });
      arrays_[i].order = fitting != orders.end()       ? *fitting
                         : shape.dims().back() == size ? Dims()
                                                       : orders[0];
    }
    for (int64_t i : group) {
      const auto cycles = [&](const Dims& order) {
        arrays_[i].order = order;
        return Cycles(Dims{i});
      };
      const Dims best = std::ranges::min(Join(Turns(1), OrdersFor(arrays_[i].shape())), {}, cycles);
      arrays_[i].order = best;
    }
  }

  // One turned array seldom pays among row-major ones, so they are tried together.
  void Choose(const Dims& group) {
    double least = kWorthwhileShare * Cycles(group);
    Turns best(group.size());
    for (int64_t size : LikelySizes(group)) {
      TurnToward(group, size);
      const double cycles = Cycles(group);
      if (cycles >= least) continue;
      least = cycles;
      for (size_t i = 0; i < group.size(); ++i) best[i] = arrays_[group[i]].order;
    }
    for (size_t i = 0; i < group.size(); ++i) arrays_[group[i]].order = best[i];
  }

  bool Commit() {
    bool changed = false;
    std::vector<std::pair<Op, Turns>> edits;
    for (Op op : computation_.PostOrder()) {
      if (op->is(Opcode::kFusion)) edits.emplace_back(op, TurnsOf(op));
    }
    std::map<int64_t, Dims> state;
    for (const Array& array : arrays_) {
      if (array.order.empty()) continue;
      changed = true;
      if (array.element) state[*array.element] = array.order;
      Op original = array.holders[0];
      if (original->is(Opcode::kConstant) && !array.needs_copy) TurnConstant(original, array.order);
      if (!array.needs_copy) continue;
      const std::vector<HloInstruction::Use> uses = original->uses();
      Op copy = AddTransposingKernel(original, array.order);
      for (const auto& use : uses) {
        if (CanReadTurned(use)) use.user->SetOperand(use.operand, copy);
      }
    }
    for (const auto& [kernel, turns] : edits) TurnKernel(*kernel, turns);
    if (!state.empty()) TurnState(*loop_, state);
    return changed;
  }

  HloComputation& computation_;
  Op loop_;
  const Machine& machine_;
  AffineContext context_;
  std::vector<Array> arrays_;
  std::map<Op, int64_t> array_of_;
  std::map<std::pair<Op, Turns>, double> cycles_;
  std::map<std::pair<Op, Dims>, double> copy_cycles_;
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
