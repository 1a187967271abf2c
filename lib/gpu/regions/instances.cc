// Goes through the schedule, knowing how the instances share the value that each slice holds. Each
// fusion takes the first of its dimensions under which it reads only its own parts.
#include "gpu/regions/instances.h"

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "analysis/call_graph.h"
#include "analysis/reads.h"
#include "gpu/emit/fill.h"
#include "gpu/emit/scatter.h"
#include "gpu/regions/finished.h"
#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::gpu {
namespace {

// The dimension of a kernel's result that instances share out if they do so with this one of its
// value.
std::optional<int64_t> ResultDim(const HloInstruction& root, std::optional<int64_t> dim) {
  if (dim && root.is(Opcode::kScatter)) return SpannedDim(root, *dim);
  const bool is_cut = dim && root.is(Opcode::kDynamicUpdateSlice) &&
                      root.dims()[*dim] != root.operand(1)->dims()[*dim];
  return is_cut ? std::nullopt : dim;
}

class Finder {
 public:
  Finder(const Instructions& ops, const MemoryPlan& plan, int64_t count)
      : plan_(plan), instance_(context_.Variable(0, count - 1)), found_{count} {
    for (const HloInstruction* op : WithCallees(ops)) {
      if (!Computes(op)) continue;
      for (const BufferSlice& slice : SlicesOf(*op)) written_.insert({slice});
    }
  }

  absl::StatusOr<Instances> Find(const Instructions& ops) && {
    for (const HloInstruction* op : ops) {
      if (!Visit(*op)) return Unimplemented(NameAndSource(*obstacle_), " ties them together");
    }
    for (int64_t leaf = 0; const BufferSlice& slice : SlicesOf(*ops[0])) {
      if (ops[0]->is(Opcode::kWhile) && written_.contains({slice}))
        found_.state[leaf] = PartOf(slice);
      ++leaf;
    }
    return std::move(found_);
  }

 private:
  // The bytes of a run, by slice.
  using Runs = std::map<Part, int64_t>;

  const std::vector<BufferSlice>& SlicesOf(const HloInstruction& op) const {
    return plan_.slices.at(&op);
  }

  // Nothing for state that has been neither read nor written.
  std::optional<int64_t> RunOf(const BufferSlice& slice) const {
    if (!written_.contains({slice})) return 0;
    for (const Runs* runs : {&current_, &initial_}) {
      if (const auto known = runs->find({slice}); known != runs->end()) return known->second;
    }
    return std::nullopt;
  }

  Part PartOf(const BufferSlice& slice) const { return {slice, RunOf(slice).value_or(0)}; }

  bool Require(const BufferSlice& slice, int64_t run_bytes) {
    if (!RunOf(slice)) initial_[{slice}] = run_bytes;
    return RunOf(slice) == run_bytes;
  }

  // Whether the slices of `op` are shared in the same way after this path as after another.
  bool AgreesWith(const Runs& other, const HloInstruction& op) {
    return std::ranges::all_of(SlicesOf(op), [&](const BufferSlice& slice) {
      return !other.contains({slice}) || Require(slice, other.at({slice}));
    });
  }

  bool VisitAll(const HloComputation& computation) {
    return std::ranges::all_of(computation.schedule(), [&](auto* op) { return Visit(*op); });
  }

  bool Visit(const HloInstruction& op) {
    if (VisitStep(op)) return true;
    if (obstacle_ == nullptr) obstacle_ = &op;
    return false;
  }

  bool VisitStep(const HloInstruction& op) {
    if (op.is(Opcode::kWhile)) return VisitLoop(op);
    if (op.is(Opcode::kCall)) return VisitAll(*op.callee());
    if (op.is(Opcode::kConditional)) return VisitBranches(op);
    if (op.is(Opcode::kFusion)) return VisitFusion(op);
    for (size_t i = 0; op.is(Opcode::kCopy) && i < SlicesOf(op).size(); ++i) {
      const BufferSlice& from = SlicesOf(*op.operand(0))[i];
      // What the loop only reads can be shared out in any way.
      const int64_t guess = Guess(op.shape().Leaves()[i]);
      Require(from, guess);
      found_.steps[&op].reads.push_back(PartOf(from));
      Write(op, SlicesOf(op)[i], written_.contains({from}) ? PartOf(from).run_bytes : guess);
    }
    return true;
  }

  int64_t Guess(const Shape& shape) const {
    const auto dim = std::ranges::find(shape.dims(), found_.count);
    if (found_.count == 1 || dim == shape.dims().end()) return 0;
    return RunBytes(shape, dim - shape.dims().begin());
  }

  void Write(const HloInstruction& op, const BufferSlice& slice, int64_t run_bytes) {
    found_.steps[&op].writes.push_back({slice, current_[{slice}] = run_bytes});
  }

  bool Choose(const HloInstruction& op, const HloInstruction& choice) {
    found_.steps[&op].reads = {{SlicesOf(choice)[0]}};
    return Require(SlicesOf(choice)[0], 0);
  }

  bool VisitLoop(const HloInstruction& loop) {
    const HloComputation& condition = *loop.callee(1);
    conditions_.insert(condition.root());
    const Runs before = current_;
    if (!VisitAll(condition) || !Choose(loop, *condition.root()) || !VisitAll(*loop.callee(0)))
      return false;
    const Runs after = std::exchange(current_, before);
    if (!AgreesWith(after, loop)) return false;
    current_ = after;
    if (!found_.steps.contains(condition.root()) || !found_.steps[condition.root()].asks_any)
      return true;
    Dims runs;
    for (const BufferSlice& slice : SlicesOf(loop)) runs.push_back(PartOf(slice).run_bytes);
    return KeepsFinishedInstances(loop, found_.count, runs);
  }

  bool VisitBranches(const HloInstruction& op) {
    if (!Choose(op, *op.operand(0))) return false;
    const Runs before = current_;
    std::vector<Runs> outcomes;
    for (const HloComputation* branch : op.callees()) {
      current_ = before;
      if (!VisitAll(*branch)) return false;
      outcomes.push_back(current_);
    }
    for (const Runs& one : outcomes) {
      current_ = one;
      if (!std::ranges::all_of(outcomes, [&](const Runs& other) { return AgreesWith(other, op); }))
        return false;
    }
    return true;
  }

  bool VisitFusion(const HloInstruction& fusion) {
    if (found_.count == 1) return Record(fusion, std::nullopt);
    const HloInstruction& value = FilledValue(fusion);
    const HloInstruction* terms = AskedOfAll(fusion, found_.count);
    if (terms != nullptr && conditions_.contains(&fusion)) {
      found_.steps[&fusion].asks_any = true;
      return ReadsOwnParts(fusion, *terms, {instance_}) && Record(fusion, std::nullopt);
    }
    const Dims& dims = IndexDims(value);
    const auto takes = [&](std::optional<int64_t> dim) {
      const Runs known = initial_;
      if (Fits(fusion, dim)) return Record(fusion, dim);
      initial_ = known;
      return false;
    };
    for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
      if (dims[dim] == found_.count && takes(dim)) return true;
    }
    if (takes(std::nullopt)) return true;
    for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
      if (dims[dim] % found_.count == 0 && takes(dim)) return true;
    }
    return false;
  }

  int64_t RunBytes(const Shape& result, std::optional<int64_t> dim) const {
    if (!dim) return 0;
    return result.dims()[*dim] / found_.count * Strides(result.dims())[*dim] *
           ByteWidth(result.type());
  }

  bool Fits(const HloInstruction& fusion, std::optional<int64_t> dim) {
    const HloInstruction &root = *fusion.callee()->root(), &value = FilledValue(fusion);
    const Box box = BoxOf(fusion, dim, found_.count, instance_);
    const Index index = box.At(context_.Variables(box.dims));
    if (&value == &root) return ReadsOwnParts(fusion, root, index);
    if (dim && !ResultDim(root, dim)) return false;
    const int64_t arrays = std::ssize(SlicesOf(fusion));
    for (int64_t i = 0; i < arrays; ++i) {
      if (!Require(SlicesOf(fusion)[i], RunBytes(root.operand(i)->shape(), ResultDim(root, dim))))
        return false;
    }
    const auto* scatter = root.attrs_if<ScatterAttrs>();
    for (int64_t i = arrays; i < root.operand_count(); ++i) {
      Index at = scatter != nullptr || i == 1 ? index : Index();
      if (scatter != nullptr && i == arrays) {
        const int64_t numbers = std::ssize(scatter->scatter_dims_to_operand_dims);
        at = IndicesAt(root, index, context_.Variable(0, std::max<int64_t>(numbers - 1, 0)));
      }
      if (!ReadsOwnParts(fusion, *root.operand(i), at)) return false;
    }
    return true;
  }

  // A read under a condition, as of a concatenation, happens only where its index is valid.
  Index InBounds(const Evaluation& read) {
    Index index = read.index;
    for (size_t i = 0; i < index.size(); ++i) {
      const int64_t last = read.op->dims()[i] - 1;
      if (index[i].min() < 0 || index[i].max() > last) index[i] = context_.Variable(0, last);
    }
    return index;
  }

  bool ReadsOwnParts(const HloInstruction& fusion, const HloInstruction& value,
                     const Index& index) {
    return std::ranges::all_of(EvaluationsOf(value, index, context_), [&](const Evaluation& read) {
      if (!read.op->is(Opcode::kParameter)) return true;
      const BufferSlice& slice = SlicesOf(*fusion.operand(read.op->attrs<IndexAttrs>().index))[0];
      const Affine offset = Linearize(InBounds(read), read.op->dims());
      const int64_t width = ByteWidth(read.op->type());
      const auto is_own = [&](int64_t run_bytes) {
        return run_bytes > 0 && run_bytes % width == 0 &&
               slice.size % (run_bytes * found_.count) == 0 &&
               offset / (run_bytes / width) % found_.count == instance_;
      };
      const int64_t wanted = offset.FactorOf(instance_) * width;
      Require(slice, is_own(wanted) ? wanted : 0);
      return PartOf(slice).run_bytes == 0 || is_own(PartOf(slice).run_bytes);
    });
  }

  bool Record(const HloInstruction& fusion, std::optional<int64_t> dim) {
    InstanceStep& step = found_.steps[&fusion];
    step.dim = dim;
    for (const HloInstruction* operand : fusion.operands())
      step.reads.push_back(PartOf(SlicesOf(*operand)[0]));
    for (size_t i = 0; const Shape& leaf : fusion.shape().Leaves())
      Write(fusion, SlicesOf(fusion)[i++],
            RunBytes(leaf, ResultDim(*fusion.callee()->root(), dim)));
    return true;
  }

  const MemoryPlan& plan_;
  AffineContext context_;
  const Affine instance_;
  std::set<Part> written_;
  std::set<const HloInstruction*> conditions_;
  // As the last write left each slice, and as the state must be at the start.
  Runs current_, initial_;
  Instances found_;
  const HloInstruction* obstacle_ = nullptr;
};

}  // namespace

Box BoxOf(const HloInstruction& fusion, std::optional<int64_t> dim, int64_t count,
          const Affine& instance) {
  Box box = {IndexDims(FilledValue(fusion))};
  if (dim) box.corner[*dim] = instance * (box.dims[*dim] /= count);
  return box;
}

std::string NameAndSource(const HloInstruction& op) {
  const SourceInfo* source = op.source().get();
  if (source == nullptr || source->file.empty()) return "%" + op.name();
  return Concat("%", op.name(), " (", absl::CEscape(source->file), ":", source->line, ")");
}

Instructions WithCallees(const Instructions& ops) {
  Instructions all = ops;
  for (size_t i = 0; i < all.size(); ++i) {
    const HloInstruction& op = *all[i];
    if (!IsControlFlow(op)) continue;
    for (const HloComputation* callee : op.callees())
      all = Join(std::move(all), callee->schedule());
  }
  return all;
}

absl::StatusOr<Instances> FindInstances(const Instructions& ops, const MemoryPlan& plan,
                                        int64_t count) {
  return Finder(ops, plan, count).Find(ops);
}

}  // namespace kiln::gpu
