#include <algorithm>
#include <numeric>
#include <utility>

#include "codegen/code/transpose.h"
#include "cpu/emit/kernel.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

class NestEmitter {
 public:
  NestEmitter(Generator& generator, const Fill& fill, const std::vector<Buffer>& destinations,
              const LoopNest& nest)
      : generator_(generator),
        loops_(generator.loops()),
        fill_(fill),
        destinations_(destinations),
        nest_(nest),
        first_(nest.sizes.size()),
        counts_(nest.sizes.size(), 1) {
    for (size_t level = 0; level < nest.order.size(); ++level) {
      const int64_t size = nest.sizes[nest.order[level]], dim = nest.limited[nest.order[level]];
      const Affine end = dim < 0 ? size : EndOf(dim) * (size / nest.box[dim]);
      steps_.push_back((end + (Width(level) - 1)) / Width(level));
    }
    // A dimension that has no loop may still be past its end.
    for (size_t dim = 0; dim < nest.box.size(); ++dim) {
      if (nest.box[dim] == 1 && fill.is_limited(dim))
        steps_[0] = loops_.Times(steps_[0], EndOf(dim));
    }
  }

  void EmitAll() { EmitFrom(0); }

  // Part `task` of `tasks`. A cell has one step of the outermost loops and a run of steps of the
  // next.
  void EmitShare(const Affine& task, const Affine& tasks) {
    const size_t level = LevelToShare(tasks);
    Index grid(steps_.begin(), steps_.begin() + level);
    const Affine outer = CountOf(loops_, grid);
    const Affine runs = loops_.Min(
        steps_[level], outer.is_constant() && tasks.is_constant()
                           ? tasks.constant() / std::gcd(tasks.constant(), outer.constant())
                           : loops_.OverRoundingUp(tasks * kCellsPerTask, outer));
    grid.push_back(runs);
    const Affine cells = loops_.Times(outer, runs);
    loops_.For(PartStart(loops_, task, tasks, cells), PartStart(loops_, task + 1, tasks, cells),
               [&](const Affine& i) {
                 const Index cell = PositionOf(loops_, i, grid);
                 for (size_t j = 0; j < level; ++j) first_[nest_.order[j]] = loops_.Opaque(cell[j]);
                 const Affine run = loops_.Opaque(cell[level]);
                 EmitLoop(level, PartStart(loops_, run, runs, steps_[level]),
                          PartStart(loops_, run + 1, runs, steps_[level]));
               });
  }

 private:
  int Width(size_t level) const { return nest_.widths[nest_.order[level]]; }
  Affine EndOf(int64_t dim) {
    return loops_.Clamp(fill_.ends[dim] - nest_.origin[dim], nest_.box[dim]);
  }

  // The outermost loop with which there are sure to be cells enough. A call may make a limited loop
  // short, but a cell that is only a short innermost loop costs more to find than to do.
  size_t LevelToShare(const Affine& tasks) const {
    size_t level = 0;
    for (int64_t cells = 1; level + 1 < steps_.size() && Width(level) == 1; ++level) {
      cells *= std::max<int64_t>(steps_[level].min(), 1);
      if (cells >= tasks.max()) break;
      if (!tasks.is_constant() && level + 2 == steps_.size() &&
          nest_.sizes[nest_.order.back()] < kLongLoop)
        break;
    }
    return level;
  }

  void EmitFrom(size_t level) {
    if (level < nest_.order.size()) return EmitLoop(level, 0, steps_[level]);
    if (nest_.transposes && counts_[nest_.vector_dim] > 1) return EmitTransposedStep();
    loops_.For(0, nest_.transposes ? counts_.back() : 1, [&](const Affine& column) {
      const Index position = Position(VectorLanes(), column);
      const Values values = ValuesAt(position);
      for (size_t i = 0; i < values.size(); ++i) {
        loops_.Store(destinations_[i], fill_.offset(position), values[i]);
      }
    });
  }

  void EmitLoop(size_t level, const Affine& begin, const Affine& end) {
    const int64_t dim = nest_.order[level];
    loops_.ForSteps(begin, end, nest_.sizes[dim], Width(level),
                    [&](const Affine& first, int count) {
                      first_[dim] = first;
                      counts_[dim] = count;
                      EmitFrom(level + 1);
                    });
  }

  // The vectors pass through the stack, so that the expression's code appears once.
  void EmitTransposedStep() {
    const Buffer& destination = destinations_[0];
    const int lanes = counts_[nest_.vector_dim], columns = counts_.back();
    const Buffer square = {
        loops_.code().Allocate(columns * loops_.native_lanes() * ByteWidth(destination.type)),
        destination.type};
    const auto place = [&](const Affine& column) {
      return column * loops_.native_lanes() + VectorLanes();
    };
    loops_.For(0, columns, [&](const Affine& column) {
      loops_.Store(square, place(column), ValuesAt(Position(VectorLanes(), column))[0]);
    });
    Values rows;
    for (int i = 0; i < columns; ++i) rows.push_back(loops_.LoadBits(square, place(i)));
    rows = TransposeLanes(rows);
    for (int i = 0; i < lanes; ++i)
      loops_.StoreBits(destination, fill_.offset(Position(i, 0)) + loops_.context().Lane(columns),
                       rows[i]);
  }

  Values ValuesAt(const Index& position) {
    return loops_.Assuming(fill_.facts ? fill_.facts(position) : Conditions(), [&] {
      return generator_.Evaluate(*fill_.value, fill_.index(position));
    });
  }

  Affine VectorLanes() const { return loops_.context().Lane(counts_[nest_.vector_dim]); }

  // The current step's position, moved along the vector's dimension and along the last.
  Index Position(const Affine& lane, const Affine& column) const {
    Index at = first_;
    at[nest_.vector_dim] = at[nest_.vector_dim] + lane;
    at.back() = at.back() + column;
    return nest_.Position(at);
  }

  Generator& generator_;
  Loops& loops_;
  const Fill& fill_;
  const std::vector<Buffer>& destinations_;
  const LoopNest& nest_;
  Index first_, steps_;
  std::vector<int> counts_;
};

}  // namespace

void EmitFill(Generator& generator, const Fill& fill, const std::vector<Buffer>& destinations,
              Tasks* tasks, const Portion& portion) {
  Loops& loops = generator.loops();
  const bool is_scalars = Product(fill.box) <= kMostScalars && loops.Unrolls(Product(fill.box));
  const std::vector<LoopNest> nests =
      PlanLoops(fill, loops.context(), MachineOf(loops), is_scalars);
  const Affine count = tasks != nullptr ? portion.Tasks(loops, TotalCycles(nests)) : 1;
  const auto emitter = [&](const LoopNest& nest) {
    return NestEmitter(generator, fill, destinations, nest);
  };
  if (count == 1) {
    for (const LoopNest& nest : nests) emitter(nest).EmitAll();
    return;
  }
  // A task takes the same share of each nest, since those often lie side by side.
  tasks->Add(count, [&](const Affine& task) {
    for (const LoopNest& nest : nests) emitter(nest).EmitShare(task, count);
  });
}

Fill LimitedFill(Loops& loops, const HloInstruction& value, const Limits& limits,
                 const Part& part) {
  const Dims& dims = IndexDims(value);
  const Dims own = *RowDims(dims, part.count);
  const LiveBox box = PartOf(loops, BoxOf(loops, dims, limits), part, own);
  const auto index = [&dims, own, box, part](const Index& position) {
    const Index within = box.dims == own ? position : Reshape(position, box.dims, own);
    return part.count == 1 ? within : IndexInRow(dims, part.count, part.index, within);
  };
  const auto offset = [&dims, index](const Index& position) {
    return Linearize(index(position), dims);
  };
  return {&value, box.dims, index, offset, box.ends};
}

Portion PortionOf(Generator& generator, const HloInstruction& fusion, const Limits& limits) {
  Loops& loops = generator.loops();
  const Portion results = PortionOf(loops, limits);
  Portion least = results;
  for (const HloInstruction* op : fusion.callee()->PostOrder()) {
    if (!Reduces(op->opcode())) continue;
    Portion terms = results;
    for (const auto& [loop, end] : generator.InnerEnds(*op, Index(IndexDims(*op).size()))) {
      const int64_t length = InnerDims(*op)[loop];
      terms = terms.Times(loops, loops.Clamp(end, length), length);
    }
    least = least.Least(loops, terms);
  }
  return least;
}

}  // namespace kiln::cpu
