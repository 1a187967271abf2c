#include <algorithm>
#include <bit>

#include "codegen/math/elementwise.h"
#include "cpu/emit/kernel.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

void EmitDynamicUpdateSlice(Generator& generator, const HloInstruction& op, const Buffer& result,
                            Tasks& tasks) {
  const HloInstruction& update = *op.operand(1);
  Index corner;
  for (int64_t i = 0; i < op.shape().rank(); ++i) {
    corner.push_back(generator.Start(*op.operand(2 + i), {}, op.dims()[i] - update.dims()[i]));
  }
  Fill fill = WholeFill(update);
  fill.offset = [&](const Index& position) {
    return Linearize(corner, op.dims()) + Linearize(position, op.dims());
  };
  EmitFill(generator, fill, {result}, &tasks);
}

// Applies the windows one after another, in the order of their indices.
class ScatterEmitter {
 public:
  ScatterEmitter(Generator& generator, const HloInstruction& op, const std::vector<Buffer>& results)
      : generator_(generator),
        loops_(generator.loops()),
        op_(op),
        attrs_(op.attrs<ScatterAttrs>()),
        results_(results),
        indices_(*op.operand(results.size())),
        dims_(op.operand(0)->dims()),
        update_dims_(op.operands().back()->dims()),
        scatter_dims_(Complement(update_dims_.size(), attrs_.update_window_dims)),
        window_dims_(Complement(dims_.size(),
                                Join(attrs_.inserted_window_dims, attrs_.operand_batching_dims))),
        window_(dims_.size(), 1) {
    for (size_t i = 0; i < window_dims_.size(); ++i) {
      window_[window_dims_[i]] = update_dims_[attrs_.update_window_dims[i]];
    }
  }

  void Emit(Tasks& tasks) {
    Dims sizes = Pick(update_dims_, scatter_dims_);
    // Windows that differ in a batching dimension never meet, so threads can share that one.
    const bool leads_with_batch =
        Contains(attrs_.indices_batching_dims, attrs_.index_vector_dim == 0 ? 1 : 0);
    const double each = 4 + static_cast<double>(Product(window_)) / 4;
    const double cycles = static_cast<double>(Product(sizes)) * each;
    if (!leads_with_batch) {
      const int64_t bands = BandCount(cycles, each);
      if (bands > 1) return EmitInBands(tasks, sizes, bands);
      return loops_.ForEach(sizes, [&](const Index& at) { EmitWindow(at); });
    }
    tasks.Share(sizes[0], cycles, [&](const Affine& batch) {
      loops_.ForEach(Dims(sizes.begin() + 1, sizes.end()),
                     [&](const Index& at) { EmitWindow(Join(Index{batch}, at)); });
    });
  }

 private:
  // Where the first start of a window is among the indices.
  Index FirstStart(Index which) const {
    if (HasVectorDim()) which.insert(which.begin() + attrs_.index_vector_dim, 0);
    return which;
  }
  bool HasVectorDim() const { return attrs_.index_vector_dim < indices_.shape().rank(); }

  // A negative start becomes a huge one.
  Value Start(const Index& at) {
    return Cast(Cast(generator_.EvaluateOne(indices_, at), Scalar::kS64), Scalar::kU64);
  }

  // Each band of the result has a task that looks at every index, so bands must be few.
  int64_t BandCount(double cycles, double window_cycles) const {
    const Dims& indexed = attrs_.scatter_dims_to_operand_dims;
    if (indexed.empty() || window_[indexed[0]] > 1) return 1;
    const auto repaid = static_cast<uint64_t>(window_cycles / kScanCycles);
    return std::min(
        {TasksFor(cycles), dims_[indexed[0]], static_cast<int64_t>(std::bit_floor(repaid))});
  }

  // A thread lists the windows in its bands, without a branch, and applies them in their order.
  void EmitInBands(Tasks& tasks, const Dims& sizes, int64_t bands) {
    Code& code = loops_.code();
    const int64_t windows = Product(sizes), size = dims_[attrs_.scatter_dims_to_operand_dims[0]];
    const Value list = code.Allocate(kListLength * sizeof(int64_t));
    tasks.AddRange(bands, [&](const Affine& first, const Affine& end) {
      const auto edge = [&](const Affine& band) {
        return Cast(loops_.Emit(PartStart(band, bands, size)), Scalar::kU64);
      };
      const Value low = edge(first), width = edge(end) - low;
      loops_.For(0, CeilDiv(windows, kListLength), [&](const Affine& run) {
        const auto note = [&](const Affine& window, const Values& count) {
          Store(Advance(list, Scalar::kS64, count[0]), loops_.Emit(window));
          const Value is_own =
              Compare(Comparison::kLt, Start(FirstStart(Delinearize(window, sizes))) - low, width);
          return Values{count[0] + Cast(is_own, Scalar::kS64)};
        };
        const Value count =
            loops_.For(run * kListLength, loops_.Min((run + 1) * kListLength, windows),
                       {code.Index(0)}, note)[0];
        loops_.For(0, loops_.Name(count, 0, kListLength), [&](const Affine& i) {
          const Value window = Load(Advance(list, Scalar::kS64, loops_.Emit(i)), Scalar::kS64);
          EmitWindow(Delinearize(loops_.Name(window, 0, windows - 1), sizes));
        });
      });
    });
  }

  void EmitWindow(const Index& which) {
    Code& code = loops_.code();
    Index at = FirstStart(which), corner(dims_.size());
    for (size_t i = 0; i < attrs_.operand_batching_dims.size(); ++i) {
      corner[attrs_.operand_batching_dims[i]] = at[attrs_.indices_batching_dims[i]];
    }
    Value fits = code.Integer(Scalar::kBool, 1);
    for (int64_t i = 0; i < attrs_.scatter_dims_to_operand_dims.size(); ++i) {
      if (HasVectorDim()) at[attrs_.index_vector_dim] = i;
      const int64_t dim = attrs_.scatter_dims_to_operand_dims[i], last = dims_[dim] - window_[dim];
      const Value start = Start(at);
      fits = fits & Compare(Comparison::kLe, start, code.Integer(Scalar::kU64, last));
      corner[dim] = loops_.Name(start, 0, last);
    }
    loops_.If(fits, [&] { EmitElements(which, Linearize(corner, dims_)); });
  }

  void EmitElements(const Index& which, const Affine& corner) {
    const int64_t row = window_.empty() ? 1 : window_.back();
    const int lanes = static_cast<int>(std::min<int64_t>(row, 2 * loops_.native_lanes()));
    Dims rows = window_;
    if (!rows.empty()) rows.back() = 1;
    loops_.ForEach(rows, [&](Index within) {
      loops_.ForSteps(0, CeilDiv(row, lanes), row, lanes, [&](const Affine& first, int count) {
        if (!within.empty()) within.back() = first + loops_.context().Lane(count);
        Index update = Join(which, Pick(within, window_dims_));
        update = Pick(update, InversePermutation(Join(scatter_dims_, attrs_.update_window_dims)));
        Combine(corner + Linearize(within, dims_), update);
      });
    });
  }

  void Combine(const Affine& offset, const Index& update) {
    Values arguments;
    for (const Buffer& result : results_) arguments.push_back(loops_.Load(result, offset));
    for (size_t i = 0; i < results_.size(); ++i) {
      arguments.push_back(generator_.EvaluateOne(*op_.operand(results_.size() + 1 + i), update));
    }
    const Values values = EmitScalarComputation(*op_.callee(), arguments);
    for (size_t i = 0; i < results_.size(); ++i) loops_.Store(results_[i], offset, values[i]);
  }

  Generator& generator_;
  Loops& loops_;
  const HloInstruction& op_;
  const ScatterAttrs& attrs_;
  const std::vector<Buffer>& results_;
  const HloInstruction& indices_;
  const Dims& dims_;
  const Dims& update_dims_;
  // The updates' dimensions that choose a window, and the operand's that a window spans.
  Dims scatter_dims_, window_dims_;
  // A window's size in each of the operand's dimensions.
  Dims window_;
};

}  // namespace

void EmitUpdate(Generator& generator, const HloInstruction& op, const std::vector<Buffer>& results,
                Tasks& tasks) {
  if (op.is(Opcode::kScatter)) return ScatterEmitter(generator, op, results).Emit(tasks);
  EmitDynamicUpdateSlice(generator, op, results[0], tasks);
}

}  // namespace kiln::cpu
