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
        counts_(nest.sizes.size(), 1) {}

  void EmitAll() { EmitFrom(0); }

  // Part `task` of `tasks`. A cell has one step of the outermost loops and a run of steps of the
  // next.
  void EmitShare(const Affine& task, int64_t tasks) {
    Dims grid;
    while (grid.size() + 1 < nest_.order.size() && Width(grid.size()) == 1 &&
           Product(grid) * Steps(grid.size()) < tasks) {
      grid.push_back(Steps(grid.size()));
    }
    const size_t level = grid.size();
    const int64_t runs = std::min(Steps(level), tasks / std::gcd(tasks, Product(grid)));
    grid.push_back(runs);
    const int64_t cells = Product(grid);
    loops_.For(PartStart(task, tasks, cells), PartStart(task + 1, tasks, cells),
               [&](const Affine& i) {
                 const Index cell = Delinearize(i, grid);
                 for (size_t j = 0; j < level; ++j) first_[nest_.order[j]] = loops_.Opaque(cell[j]);
                 const Affine run = loops_.Opaque(cell[level]);
                 EmitLoop(level, PartStart(run, runs, Steps(level)),
                          PartStart(run + 1, runs, Steps(level)));
               });
  }

 private:
  int Width(size_t level) const { return nest_.widths[nest_.order[level]]; }
  int64_t Steps(size_t level) const {
    return CeilDiv(nest_.sizes[nest_.order[level]], Width(level));
  }

  void EmitFrom(size_t level) {
    if (level < nest_.order.size()) return EmitLoop(level, 0, Steps(level));
    if (nest_.transposes && counts_[nest_.vector_dim] > 1) return EmitTransposedStep();
    loops_.For(0, nest_.transposes ? counts_.back() : 1, [&](const Affine& column) {
      const Index position = Position(VectorLanes(), column);
      const Values values = generator_.Evaluate(*fill_.value, fill_.index(position));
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
      const Index index = fill_.index(Position(VectorLanes(), column));
      loops_.Store(square, place(column), generator_.EvaluateOne(*fill_.value, index));
    });
    Values rows;
    for (int i = 0; i < columns; ++i) rows.push_back(loops_.LoadBits(square, place(i)));
    rows = TransposeLanes(rows);
    for (int i = 0; i < lanes; ++i)
      Store(loops_.Address(destination, fill_.offset(Position(i, 0))), rows[i]);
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
  Index first_;
  std::vector<int> counts_;
};

}  // namespace

void EmitFill(Generator& generator, const Fill& fill, const std::vector<Buffer>& destinations,
              Tasks* tasks) {
  Loops& loops = generator.loops();
  const bool is_scalars = Product(fill.box) <= kMostScalars && loops.Unrolls(Product(fill.box));
  const std::vector<LoopNest> nests =
      PlanLoops(fill, loops.context(), MachineOf(loops), is_scalars);
  const int64_t count = tasks != nullptr ? TasksFor(TotalCycles(nests)) : 1;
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

}  // namespace kiln::cpu
