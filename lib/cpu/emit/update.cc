#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "codegen/code/primitives.h"
#include "codegen/math/elementwise.h"
#include "cpu/emit/kernel.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

void EmitDynamicUpdateSlice(Generator& generator, const HloInstruction& op, const Limits& limits,
                            const Buffer& result, Tasks& tasks) {
  const HloInstruction& update = *op.operand(1);
  Index corner;
  for (int64_t i = 0; i < op.shape().rank(); ++i) {
    corner.push_back(generator.Start(*op.operand(2 + i), {}, op.dims()[i] - update.dims()[i]));
  }
  Fill fill = LimitedFill(generator.loops(), update, limits);
  fill.offset = [&](const Index& position) {
    return Linearize(corner, op.dims()) + Linearize(fill.index(position), op.dims());
  };
  EmitFill(generator, fill, {result}, &tasks, PortionOf(generator.loops(), limits));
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

  void Emit(const Limits& limits, Tasks& tasks) {
    const Dims sizes = Pick(update_dims_, scatter_dims_);
    // The windows that come before the last one that is needed.
    const LiveBox box = BoxOf(loops_, update_dims_, limits).Of(scatter_dims_);
    Affine live = Product(sizes);
    const auto first = std::ranges::find_if(box.dims, [](int64_t size) { return size > 1; });
    if (first != box.dims.end())
      live = box.ends[first - box.dims.begin()] * (Product(sizes) / *first);
    // Windows that differ in a batching dimension never meet, so threads can share that one.
    const bool leads_with_batch =
        Contains(attrs_.indices_batching_dims, attrs_.index_vector_dim == 0 ? 1 : 0);
    const double each = 4 + static_cast<double>(Product(window_)) / 4;
    const double cycles = static_cast<double>(Product(sizes)) * each;
    if (leads_with_batch) {
      const Dims rest(sizes.begin() + 1, sizes.end());
      return tasks.Share(
          loops_.OverRoundingUp(live, Product(rest)), cycles,
          [&](const Affine& batch) { EmitWindows({batch}, rest, Product(rest), std::nullopt); },
          PortionOf(loops_, limits));
    }
    const int64_t bands = BandCount(cycles, each);
    if (bands == 1) return EmitWindows({}, sizes, live, std::nullopt);
    const int64_t size = dims_[attrs_.scatter_dims_to_operand_dims[0]];
    tasks.AddRange(bands, [&](const Affine& first, const Affine& end) {
      const auto edge = [&](const Affine& band) {
        return Cast(loops_.Emit(PartStart(band, bands, size)), offset_type_);
      };
      EmitWindows({}, sizes, live, Band{edge(first), edge(end)});
    });
  }

 private:
  // A range of the first indexed dimension.
  struct Band {
    Value begin, end;
  };

  // Each band of the result has a task that looks at every index, so bands must be few, unless the
  // indices are sorted and whole vectors of them can be passed over.
  int64_t BandCount(double cycles, double window_cycles) const {
    const Dims& indexed = attrs_.scatter_dims_to_operand_dims;
    if (indexed.empty() || window_[indexed[0]] > 1) return 1;
    const auto repaid =
        static_cast<uint64_t>(attrs_.indices_are_sorted ? kFewTasks : window_cycles / kScanCycles);
    return std::min(
        {TasksFor(cycles), dims_[indexed[0]], static_cast<int64_t>(std::bit_floor(repaid))});
  }

  // The offset of a window's first element, and whether the window is to be applied.
  std::pair<Value, Value> Locate(Index at, const std::optional<Band>& band) {
    Code& code = loops_.code();
    const bool has_vector_dim = attrs_.index_vector_dim < indices_.shape().rank();
    if (has_vector_dim) at.insert(at.begin() + attrs_.index_vector_dim, 0);
    Index batch(dims_.size());
    for (size_t i = 0; i < attrs_.operand_batching_dims.size(); ++i) {
      batch[attrs_.operand_batching_dims[i]] = at[attrs_.indices_batching_dims[i]];
    }
    Value corner = Cast(loops_.Emit(Linearize(batch, dims_)), offset_type_);
    Value applies = code.Integer(Scalar::kBool, 1);
    for (int64_t i = 0; i < attrs_.scatter_dims_to_operand_dims.size(); ++i) {
      if (has_vector_dim) at[attrs_.index_vector_dim] = i;
      const int64_t dim = attrs_.scatter_dims_to_operand_dims[i];
      // A negative start becomes a huge one.
      const Value start = Cast(generator_.EvaluateOne(indices_, at), offset_type_);
      applies = applies & (i == 0 && band ? start - band->begin < band->end - band->begin
                                          : start <= dims_[dim] - window_[dim]);
      corner = corner + start * Strides(dims_)[dim];
    }
    return {corner, applies};
  }

  // Takes the windows a vector at a time.
  void EmitWindows(const Index& batch, const Dims& sizes, const Affine& live,
                   const std::optional<Band>& band) {
    const int64_t windows = Product(sizes), row = window_.empty() ? 1 : window_.back();
    const bool is_short = Product(window_) == row && row <= kLongestScatteredRow &&
                          !op_.operands().back()->is(Opcode::kParameter);
    const int64_t lanes = (is_short && row > 2 ? 1 : 2) * loops_.native_lanes();
    const int width = static_cast<int>(std::min(windows, lanes));
    const auto on_stack = [&](ElementType type, int64_t each) {
      return Buffer{loops_.code().Allocate(width * each * ByteWidth(type)), type};
    };
    corners_ = on_stack(offset_type_ == Scalar::kU32 ? ElementType::kU32 : ElementType::kU64, 1);
    chosen_ = on_stack(ElementType::kU32, 1);
    updates_.clear();
    for (size_t i = 0; is_short && i < results_.size(); ++i)
      updates_.push_back(on_stack(results_[i].type, row));
    loops_.ForSteps(0, (live + (width - 1)) / width, windows, width,
                    [&](const Affine& first, int count) {
                      const auto which = [&](const Affine& i) {
                        return Join(batch, Delinearize(first + i, sizes));
                      };
                      EmitVector(which, count, band);
                    });
  }

  // Finds where `count` windows go, and their updates if those are short rows to compute. Then it
  // applies them in their order.
  void EmitVector(const std::function<Index(const Affine&)>& which, int count,
                  const std::optional<Band>& band) {
    AffineContext& context = loops_.context();
    const int64_t last = Product(dims_) - 1;
    const int row = updates_.empty() ? 0 : static_cast<int>(Product(window_));
    const auto is_applied = [&](const Affine& i) { return loops_.Load(corners_, i) <= last; };
    const auto apply = [&](const Affine& i) {
      const Affine corner = loops_.Name(loops_.Load(corners_, i), 0, last);
      if (updates_.empty()) return EmitElements(which(i), corner);
      Values rows;
      for (const Buffer& update : updates_)
        rows.push_back(loops_.Load(update, i * row + context.Lane(row)));
      Combine(corner + context.Lane(row), rows);
    };
    const auto [corner, applies] = Locate(which(context.Lane(count)), band);
    loops_.Store(corners_, context.Lane(count), Select(applies, corner, Like(corner, -1)));
    loops_.If(Any(applies), [&] {
      if (!updates_.empty()) {
        const Affine lane = context.Lane(count * row);
        Index within(dims_.size());
        if (row > 1) within.back() = lane % row;
        const Values elements = UpdatesAt(which(lane / row), within);
        for (size_t i = 0; i < updates_.size(); ++i) loops_.Store(updates_[i], lane, elements[i]);
      }
      if (!band || attrs_.indices_are_sorted)
        return loops_.For(0, count,
                          [&](const Affine& i) { loops_.If(is_applied(i), [&] { apply(i); }); });
      // A branch on each would be unpredictable, so they are listed first.
      const auto list = [&](const Affine& i, const Values& listed) {
        loops_.Store(chosen_, loops_.Name(listed[0], 0, count - 1),
                     Cast(loops_.Emit(i), Scalar::kU32));
        return Values{listed[0] + Cast(is_applied(i), Scalar::kS64)};
      };
      const Value listed = loops_.For(0, count, {loops_.code().Index(0)}, list)[0];
      loops_.For(0, loops_.Name(listed, 0, count), [&](const Affine& i) {
        apply(loops_.Name(loops_.Load(chosen_, i), 0, count - 1));
      });
    });
  }

  void EmitElements(const Index& which, const Affine& corner) {
    const int64_t row = window_.empty() ? 1 : window_.back();
    const int lanes = static_cast<int>(std::min<int64_t>(row, 2 * loops_.native_lanes()));
    Dims rows = window_;
    if (!rows.empty()) rows.back() = 1;
    loops_.ForEach(rows, [&](Index within) {
      loops_.ForSteps(0, CeilDiv(row, lanes), row, lanes, [&](const Affine& first, int count) {
        if (!within.empty()) within.back() = first + loops_.context().Lane(count);
        Combine(corner + Linearize(within, dims_), UpdatesAt(which, within));
      });
    });
  }

  Values UpdatesAt(const Index& which, const Index& within) {
    const Index index = Pick(Join(which, Pick(within, window_dims_)),
                             InversePermutation(Join(scatter_dims_, attrs_.update_window_dims)));
    Values updates;
    for (size_t i = 0; i < results_.size(); ++i)
      updates.push_back(generator_.EvaluateOne(*op_.operand(results_.size() + 1 + i), index));
    return updates;
  }

  void Combine(const Affine& offset, const Values& updates) {
    Values arguments;
    for (const Buffer& result : results_) arguments.push_back(loops_.Load(result, offset));
    arguments = Join(std::move(arguments), updates);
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
  // On the stack, for one vector of windows.
  Buffer corners_, chosen_;
  std::vector<Buffer> updates_;
  const Scalar offset_type_ = BitWidth(indices_.type()) <= 32 && Product(dims_) < (int64_t{1} << 31)
                                  ? Scalar::kU32
                                  : Scalar::kU64;
};

}  // namespace

void EmitUpdate(Generator& generator, const HloInstruction& op, const Limits& limits,
                const std::vector<Buffer>& results, Tasks& tasks) {
  if (op.is(Opcode::kScatter)) return ScatterEmitter(generator, op, results).Emit(limits, tasks);
  EmitDynamicUpdateSlice(generator, op, limits, results[0], tasks);
}

}  // namespace kiln::cpu
