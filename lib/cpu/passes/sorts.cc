#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <optional>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "analysis/call_graph.h"
#include "cpu/passes/lower.h"
#include "cpu/routines/sort/sort.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "ir/steps.h"
#include "kiln/formula.h"
#include "passes/masks.h"
#include "passes/match.h"

namespace kiln::cpu {
namespace {

using formula::Value, formula::Values;

// Runs of `width` places of each row that something reads.
struct Reading {
  int64_t width;
  int64_t start = 0;      // Unless there is a reader.
  Op reader = nullptr;    // A dynamic-slice or gather, which has the starts.
  int64_t dimension = 0;  // The reader's, along the rows.
  bool is_reversed = false;
};

// The operand of a dynamic-slice or gather that has its starts along `dimension`, or null.
Op StartsOf(const HloInstruction& reader, int64_t dimension) {
  if (reader.is(Opcode::kDynamicSlice)) return reader.operand(1 + dimension);
  const bool is_indexed = Contains(reader.attrs<GatherAttrs>().start_index_map, dimension);
  return is_indexed ? reader.operand(1) : nullptr;
}

int64_t CountOf(const Reading& reading) {
  const auto* gather = reading.reader ? reading.reader->attrs_if<GatherAttrs>() : nullptr;
  if (gather == nullptr) return 1;
  return reading.reader->operand(1)->shape().element_count() / std::ssize(gather->start_index_map);
}

// A search that grows long gives up, and says yes.
bool MayDependOn(Op value, const HloInstruction& source) {
  absl::flat_hash_set<Op> seen;
  for (Ops pending = {value}; !pending.empty();) {
    Op next = pending.back();
    pending.pop_back();
    if (next == &source || std::ssize(seen) > kMostOpsBeforeStart) return true;
    for (Op operand : next->operands()) {
      if (seen.insert(operand).second) pending.push_back(operand);
    }
  }
  return false;
}

// Finds what is read of a sort's results, through the ops that leave their rows whole.
class Readings {
 public:
  explicit Readings(const HloInstruction& sort) : sort_(sort) {}

  // Returns false if all of `value` may be read.
  bool Add(const HloInstruction& value, int64_t dimension, bool is_reversed = false) {
    return !value.IsRoot() && ++visits_ <= kMostSortRanges &&
           std::ranges::all_of(value.uses(), [&](const HloInstruction::Use& use) {
             return AddUse(use, dimension, is_reversed);
           });
  }

  std::vector<Reading> all;

 private:
  bool AddUse(const HloInstruction::Use& use, int64_t dimension, bool is_reversed) {
    HloInstruction& user = *use.user;
    const int64_t length = user.operand(use.operand)->dims()[dimension];
    if (const auto* slice = user.attrs_if<SliceAttrs>(); slice && user.is(Opcode::kSlice)) {
      const int64_t start = slice->starts[dimension], end = slice->limits[dimension];
      all.push_back({.width = end - start, .start = is_reversed ? length - end : start});
      return true;
    }
    switch (user.opcode()) {
      case Opcode::kDynamicSlice:
      case Opcode::kGather: {
        Op starts = use.operand == 0 ? StartsOf(user, dimension) : nullptr;
        if (starts == nullptr || MayDependOn(starts, sort_)) return false;
        const auto* gather = user.attrs_if<GatherAttrs>();
        all.push_back({(gather ? gather->slice_sizes : user.dims())[dimension], 0, &user, dimension,
                       is_reversed});
        return true;
      }
      case Opcode::kMask:
        return use.operand == 0 && Add(user, dimension, is_reversed);
      case Opcode::kTranspose:
        return Add(user, InversePermutation(DimsOf(user))[dimension], is_reversed);
      case Opcode::kReverse:
        return Add(user, dimension, is_reversed != Contains(DimsOf(user), dimension));
      case Opcode::kReshape:
        return length > 1 && EqualButForOnes(user.dims(), user.operand(0)->dims()) &&
               std::ranges::count(user.dims(), length) == 1 &&
               Add(user, std::ranges::find(user.dims(), length) - user.dims().begin(), is_reversed);
      default:
        return IsElementwise(user.opcode()) && Add(user, dimension, is_reversed);
    }
  }

  const HloInstruction& sort_;
  int visits_ = 0;
};

// The size of the masks along an axis, if every use leads to one and they all agree. Or else null.
Op MaskedSize(const Axis& axis) {
  if (axis.array->IsRoot()) return nullptr;
  Op common = nullptr;
  for (const auto& [user, operand] : axis.array->uses()) {
    Op size = nullptr;
    if (user->is(Opcode::kMask) && operand == 0) {
      const bool is_along = user->attrs<IndexAttrs>().index == axis.dim;
      size = is_along ? user->operand(1) : MaskedSize({user, axis.dim});
    } else if (const std::optional<Axis> view = AxisAfter(axis, user)) {
      size = MaskedSize(*view);
    }
    if (size == nullptr || (common != nullptr && size != common)) return nullptr;
    common = size;
  }
  return common;
}

// An s32[2,count] of starts and ends.
Value RangesOf(Builder& b, const Reading& reading, int64_t length) {
  const ElementType type = ElementType::kS32;
  Value starts = formula::Full(b, Shape(type, {1, 1}), static_cast<double>(reading.start));
  if (reading.reader != nullptr) {
    starts = starts.With(StartsOf(*reading.reader, reading.dimension));
    const auto* gather = reading.reader->attrs_if<GatherAttrs>();
    if (gather != nullptr && gather->index_vector_dim < starts.rank()) {
      const Dims& indexed = gather->start_index_map;
      starts = SliceAt(starts, gather->index_vector_dim,
                       std::ranges::find(indexed, reading.dimension) - indexed.begin());
    }
    const auto last = static_cast<double>(length - reading.width);
    starts = Convert(starts, IsSigned(starts.type()) ? ElementType::kS64 : ElementType::kU64);
    starts = Reshape(Convert(Min(Max(starts, 0), last), type), {1, CountOf(reading)});
    if (reading.is_reversed) starts = last - starts;
  }
  return formula::Concatenate({starts, starts + static_cast<double>(reading.width)}, 0);
}

// Takes in a transpose that it follows.
Value Transposed(Value x, const Dims& order) {
  if (x.op == nullptr || !x.op->is(Opcode::kTranspose)) return Transpose(x, order);
  return Transpose(x.With(x.op->operand(0)), Pick(DimsOf(*x.op), order));
}

class SortLowering {
 public:
  SortLowering(Builder& b, HloInstruction& sort, const SortSpec& spec)
      : b_(b), sort_(sort), spec_(spec) {}

  void Run() {
    FindUses();
    if (spec_.results.empty()) return;
    FindRanges();
    const int64_t last = std::ssize(dims_) - 1;
    // The rows lie side by side already if the module sorts another dimension than the last.
    Op first = sort_.operand(0);
    const bool is_turned = first->is(Opcode::kTranspose) && DimsOf(*first).back() == 0;
    const bool in_columns = spec_.rows >= kFewestColumns &&
                            spec_.length <= (is_turned ? kLongestColumn : kLongestTurnedRow);
    const bool in_buckets =
        spec_.rows < kRowsForThreads && spec_.length >= kShortestSharedRow && !KeepsFew(spec_);
    FindSizes(/*of_rows=*/!in_columns);
    if (!in_columns && !in_buckets && !is_partial_ && readings_.empty() && sizes_.empty()) return;

    order_ = in_columns ? Join(Dims{last}, Sequence(0, last)) : Sequence(0, last + 1);
    for (Op operand : sort_.operands()) {
      if (IsImplied(operand)) continue;
      // Nothing else would tell the operand's kernel how little the steps read.
      Value array = Transposed({&b_, operand}, order_);
      for (const auto& [d, size] : sizes_)
        array = formula::Apply(Opcode::kMask, {array, array.With(size)},
                               IndexAttrs{InversePermutation(order_)[d]});
      arguments_.push_back(array);
    }
    for (const auto& [d, size] : sizes_) arguments_.push_back({&b_, size});
    if (!MakeComputation()) return;
    Values ranges;
    for (const Reading& reading : readings_) ranges.push_back(RangesOf(b_, reading, spec_.length));
    if (ranges.size() > 1) ranges = {formula::Concatenate(ranges, 1)};
    Replace(in_columns   ? Step(kSortColumns, {}, {}, /*is_last=*/true)
            : in_buckets ? InBuckets(ranges)
                         : Step(kSortRows, ranges, {}, /*is_last=*/true));
  }

 private:
  bool MarksEnd(Op operand) const {
    return sizes_.contains(std::ssize(dims_) - 1) && operand == sort_.operands().back();
  }
  bool IsImplied(Op operand) const {
    return MarksEnd(operand) ||
           (operand != sort_.operand(0) && CountsAlong(operand, operand->shape().rank() - 1));
  }

  // Where the results are masked, rows can be left out. So can the end of each row, if a key puts
  // it last; the steps then do without that key.
  void FindSizes(bool of_rows) {
    const int64_t last = std::ssize(dims_) - 1;
    for (int64_t d = 0; d < last + of_rows && !is_used_whole_; ++d) {
      absl::flat_hash_set<Op> sizes;
      for (Op array : std::views::join(uses_)) sizes.insert(MaskedSize({array, d}));
      Op size = sizes.size() == 1 ? *sizes.begin() : nullptr;
      if (size == nullptr) continue;
      if (d < last && !MayDependOn(size, sort_)) sizes_[d] = size;
      if (d == last && size == SizeOfRows(spec_) && uses_.back().empty() &&
          std::ranges::count(sort_.operands(), sort_.operands().back()) == 1) {
        sizes_[d] = size;
        spec_.keys.erase(spec_.keys.begin());
      }
    }
  }

  void FindUses() {
    if (!sort_.shape().is_tuple()) {
      uses_[0] = {&sort_};
      return;
    }
    is_used_whole_ = sort_.IsRoot();
    for (Op user : sort_.Users()) {
      if (user->is(Opcode::kGetTupleElement)) {
        uses_[user->attrs<IndexAttrs>().index].push_back(user);
      } else {
        is_used_whole_ = true;
      }
    }
    if (!is_used_whole_) std::erase_if(spec_.results, [&](int64_t i) { return uses_[i].empty(); });
    is_partial_ = spec_.results.size() < spec_.arrays.size() ||
                  std::ranges::any_of(sort_.operands(), [&](Op x) { return IsImplied(x); });
  }

  // Lessens what is kept, or else notes the few places that are read.
  void FindRanges() {
    Readings readings(sort_);
    for (Op array : std::views::join(uses_)) {
      if (!readings.Add(*array, std::ssize(dims_) - 1)) return;
    }
    int64_t count = 0, places = 0, end = 0;
    for (const Reading& reading : readings.all) {
      count += CountOf(reading);
      places += CountOf(reading) * reading.width;
      end = std::max(end, reading.reader ? spec_.length : reading.start + reading.width);
    }
    if (is_used_whole_ || count == 0) return;
    SortSpec front = spec_;
    front.kept = std::min(end, spec_.kept);
    if (places >= front.kept || KeepsFew(front) || sort_.is(Opcode::kTopK)) {
      is_partial_ |= front.kept < spec_.kept;
      spec_ = front;
    } else if (count <= kMostSortRanges && spec_.length > kLongestColumn) {
      readings_ = readings.all;
    }
  }

  // What the steps do together.
  bool MakeComputation() {
    std::vector<Shape> shapes;
    for (const Value& argument : arguments_) shapes.push_back(argument.shape());
    const int64_t last = std::ssize(dims_) - 1;
    work_ = Function(arguments_[0], "sort", shapes, [&](const Values& parameters) {
      Builder& inner = *parameters[0].builder;
      Values arrays, results;
      for (auto parameter = parameters.begin(); Op operand : sort_.operands()) {
        arrays.push_back(MarksEnd(operand) ? formula::Zeros(inner, operand->shape())
                         : IsImplied(operand)
                             ? formula::Iota(inner, operand->shape(), last)
                             : Transpose(*parameter++, InversePermutation(order_)));
      }
      for (auto size = parameters.end() - std::ssize(sizes_); const auto& [d, op] : sizes_) {
        Value& array = d == last ? arrays.back() : arrays[0];
        Values operands = {array, *size++};
        if (d == last) operands.push_back(formula::Full(inner, Shape(array.type(), {}), 1));
        array = Apply(Opcode::kMask, operands, IndexAttrs{d});
      }
      const Value sorted = Apply(sort_.opcode(), arrays, sort_.attrs(), sort_.callees());
      for (int64_t i : spec_.results) {
        const Value array = sorted.shape().is_tuple() ? Element(sorted, i) : sorted;
        results.push_back(Transpose(Slice(array, last, 0, spec_.kept), order_));
      }
      return Tuple(inner, results);
    });
    return work_ != nullptr;
  }

  Value Step(std::string_view name, const Values& working, std::vector<Shape> made, bool is_last) {
    if (is_last) made = Join(work_->root()->shape().elements(), made);
    Op step = b_.Make(Opcode::kCustomCall, Shape::Tuple(made), OpsOf(Join(arguments_, working)),
                      StepAttrs(name, is_last), {work_});
    if (step != nullptr) {
      step->set_name(std::string(name));
      step->set_source(sort_.source());
    }
    return {&b_, step};
  }

  Value InBuckets(const Values& ranges) {
    const bool selects = !ranges.empty() || 2 * spec_.kept < spec_.length;
    const auto even = static_cast<int64_t>(std::sqrt(spec_.length / kShortestPiece));
    const int64_t buckets =
        std::bit_floor<uint64_t>(std::min(even, selects ? kBucketsToSelect : kMostBuckets));
    const BucketShapes shapes = BucketShapesOf(spec_, buckets);
    const Value splitters = Element(Step(kSortSample, {}, {shapes.splitters}, false), 0);
    const Value split = Step(kSortSplit, {splitters}, {shapes.items, shapes.bounds}, false);
    return Step(kSortFinish, Join(Values{splitters, Element(split, 0), Element(split, 1)}, ranges),
                {shapes.work}, /*is_last=*/true);
  }

  void Replace(Value step) {
    const int64_t last = std::ssize(dims_) - 1,
                  unkept = sort_.shape().Leaves()[0].dim(last) - spec_.kept;
    Values arrays;
    for (int64_t array : spec_.results) {
      Value result = Transpose(Element(step, std::ssize(arrays)), InversePermutation(order_));
      if (unkept > 0) result = PadWithZeros(result, last, 0, unkept);
      if (!b_.status().ok()) return;
      arrays.push_back(result);
      for (Op use : uses_[array]) use->ReplaceAllUsesWith(result.op);
      for (Op user : result.op->Users()) {
        if (user->is(Opcode::kTranspose))
          user->ReplaceAllUsesWith(Transposed(result, DimsOf(*user)).op);
      }
    }
    if (is_used_whole_) sort_.ReplaceAllUsesWith(Tuple(b_, arrays).op);
  }

  Builder& b_;
  HloInstruction& sort_;
  SortSpec spec_;
  Dims dims_ = sort_.operand(0)->dims();
  // The instructions that give each array's result.
  std::vector<Ops> uses_{spec_.arrays.size()};
  bool is_used_whole_ = false;  // As a tuple.
  bool is_partial_ = false;     // A kernel can leave out some of its operands or results.
  std::vector<Reading> readings_;
  std::map<int64_t, Op> sizes_;  // By dimension: where it ends in a call.
  Dims order_;                   // Of the dimensions, in the steps' arrays.
  Values arguments_;
  HloComputation* work_ = nullptr;
};

}  // namespace

absl::StatusOr<bool> LowerSorts(HloModule& module, const PassOptions&) {
  bool changed = false;
  for (HloComputation* computation : ControlFlowComputations(module)) {
    Builder b(*computation);
    const int64_t before = computation->id_limit();
    for (Op op : computation->PostOrder()) {
      if (!op->is(Opcode::kSort) && !op->is(Opcode::kTopK)) continue;
      if (const std::optional<SortSpec> spec = SpecOf(*op)) SortLowering(b, *op, *spec).Run();
    }
    KILN_RETURN_IF_ERROR(b.status());
    changed |= computation->id_limit() != before;
    computation->RemoveDeadInstructions();
  }
  return changed;
}

}  // namespace kiln::cpu
