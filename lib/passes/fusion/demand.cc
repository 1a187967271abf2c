#include "passes/fusion/demand.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <ranges>

#include "analysis/extents.h"
#include "analysis/index_map.h"
#include "analysis/thresholds.h"
#include "ir/shared_dims.h"
#include "ir/sizes/limits.h"
#include "ir/sizes/scalars.h"
#include "ir/steps.h"
#include "passes/control/rebuild.h"
#include "passes/match.h"

namespace kiln {
namespace {

using enum Opcode;

// By period: only the elements whose offset, modulo that, is below the size are needed.
using Demand = std::map<int64_t, Size>;

// Of the ops of a size that are followed out of a loop.
constexpr int kDeepestSize = 8;

Size CeilDiv(const Size& a, int64_t b) { return FloorDiv(a + (b - 1), b); }

void Narrow(Demand& demand, int64_t period, const Size& size) {
  const Size least = demand.contains(period) ? Min(demand.at(period), size) : size;
  if (IsManageable(least) && least.range().least < period) demand[period] = least;
}

Demand Union(const Demand& a, const Demand& b) {
  Demand both;
  for (const auto& [period, size] : a) {
    if (b.contains(period)) Narrow(both, period, Max(size, b.at(period)));
  }
  return both;
}

void Add(std::optional<Demand>& all, const Demand& more) { all = all ? Union(*all, more) : more; }

// The same for an array that lacks dimension `dropped` of `dims`.
Demand OfRows(const Demand& demand, const Dims& dims, int64_t dropped) {
  Demand rows;
  for (const auto& [period, size] : demand) {
    const std::optional<PeriodPlace> place = PlaceOfPeriod(period, dims);
    if (!place || place->dim == dropped) continue;
    const int64_t stride = place->stride / (place->dim < dropped ? dims[dropped] : 1);
    Narrow(rows, place->steps * stride, CeilDiv(size, place->stride) * stride);
  }
  return rows;
}

// How much of its input the first `count` positions of a window read.
Size UnderWindows(const Size& count, const WindowDim& window) {
  const int64_t span = (window.size - 1) * window.window_dilation + 1;
  return CeilDiv((count - 1) * window.stride + (span - window.pad_low), window.base_dilation);
}

// The first `count` indices along dimension `dim` of the result, where the op moves them: the
// dimension of the operand that they come from, and how many of its first indices they read.
std::optional<std::pair<int64_t, Size>> Moved(const HloInstruction& op, int64_t operand,
                                              int64_t dim, const Size& count, int64_t before) {
  if (const auto* slice = op.attrs_if<SliceAttrs>())
    return std::pair(dim, (count - 1) * slice->strides[dim] + (slice->starts[dim] + 1));
  if (const auto* pad = op.attrs_if<PadAttrs>(); pad && operand == 0)
    return std::pair(dim, CeilDiv(count - pad->padding[dim].low, pad->padding[dim].interior + 1));
  if (op.is(kConcatenate)) return std::pair(dim, count - before);
  if (op.is(kReduceWindow) && operand < op.operand_count() / 2)
    return std::pair(dim, UnderWindows(count, op.attrs<WindowAttrs>().window[dim]));
  if (op.is(kDynamicUpdateSlice) && operand == 1) return std::pair(dim, count);
  const auto* conv = op.attrs_if<ConvolutionAttrs>();
  for (size_t i = 0; conv != nullptr && operand == 0 && i < conv->window.size(); ++i) {
    if (conv->output_spatial[i] == dim)
      return std::pair(conv->input_spatial[i], UnderWindows(count, conv->window[i]));
  }
  return std::nullopt;
}

// Whether it is a step whose computation makes one array, element by element. A demand on such a
// step, even one that is not the last, is a demand on that array.
bool IsElementStep(const HloInstruction& op) {
  return !StepName(op).empty() && op.callee()->root()->shape().is_array() &&
         HasIndexMap(*op.callee()->root());
}

// The sizes of the masks in it.
Ops MaskSizes(const HloInstruction& op) {
  if (op.is(kMask)) return {op.operand(1)};
  Ops sizes;
  for (Op inner : IsElementStep(op) ? op.callee()->PostOrder() : Ops()) {
    if (inner->is(kMask) && inner->operand(1)->is(kParameter))
      sizes.push_back(op.operand(inner->operand(1)->attrs<IndexAttrs>().index));
  }
  return sizes;
}

bool HasElements(const HloInstruction& op) {
  if (IsElementStep(op)) return true;
  const bool is_several = Reduces(op.opcode()) || op.is(kSort) || op.is(kTopK) || op.is(kScatter);
  return (op.shape().is_array() || is_several) && Product(IndexDims(op)) > 0;
}

// Loops may start several arrays as the same broadcast. Each then gets its own, or all but one
// would be a copy of the whole.
Op OwnBroadcast(Op x) {
  if (x->is(kBroadcast)) return x->parent().AddClone(*x, x->operands());
  const Op own = x->is(kMask) && x->operand_count() == 2 ? OwnBroadcast(x->operand(0)) : nullptr;
  return own != nullptr ? x->parent().AddClone(*x, {own, x->operand(1)}) : nullptr;
}

void UnshareBroadcasts(HloComputation& computation) {
  for (Op tuple : computation.PostOrder()) {
    for (int64_t i = 0; tuple->is(kTuple) && i < tuple->operand_count(); ++i) {
      if (const Op own = tuple->operand(i)->is(kMask) ? OwnBroadcast(tuple->operand(i)) : nullptr)
        tuple->SetOperand(i, own);
    }
  }
}

// The value outside `loop` that a scalar of its body always has, or null.
Op BeforeLoop(HloInstruction& loop, Op scalar, int depth) {
  if (const std::optional<int64_t> i = ParameterElement(*scalar))
    return loop.callee(0)->root()->operand(*i) == scalar ? loop.operand(0)->operand(*i) : nullptr;
  if (depth == kDeepestSize || (!scalar->is(kConstant) && !IsElementwise(scalar->opcode())))
    return nullptr;
  Ops operands;
  for (Op operand : scalar->operands()) {
    if (operands.emplace_back(BeforeLoop(loop, operand, depth + 1)) == nullptr) return nullptr;
  }
  return loop.parent().AddClone(*scalar, operands);
}

class Analysis {
 public:
  explicit Analysis(HloComputation& computation)
      : computation_(computation),
        order_(computation.PostOrder()),
        builder_(computation),
        scalars_(builder_),
        demands_(computation.id_limit()) {}

  std::vector<std::vector<Extent>> Run() {
    if (std::ranges::none_of(order_, [](Op op) { return !MaskSizes(*op).empty(); })) return {};
    scalars_.BindParameters(computation_);
    RankBySizes();
    demands_[computation_.root()->id()].emplace();
    for (auto op = order_.rbegin(); op != order_.rend(); ++op) {
      if (demands_[(*op)->id()] || HasSideEffect(**op)) Visit(**op);
    }
    for (Op op : order_) {
      if (op->is(kMask) && op->operand_count() == 2) op->ReplaceAllUsesWith(op->operand(0));
    }
    std::vector<std::vector<Extent>> extents(computation_.id_limit());
    for (Op op : order_) {
      if (demands_[op->id()] && HasElements(*op)) extents[op->id()] = ExtentsOf(*op);
    }
    // For a moment the sizes count as results.
    Ops live = {computation_.root()};
    for (const std::vector<Extent>& own : extents) {
      for (const Extent& extent : own) live.push_back(extent.size);
    }
    computation_.set_root(computation_.Add(kTuple, Shape(), live));
    computation_.RemoveDeadInstructions();
    const Op holder = computation_.root();
    computation_.set_root(live[0]);
    computation_.Remove(holder);
    return extents;
  }

 private:
  // An op's rank is that of the first size that depends on it.
  void RankBySizes() {
    ranks_.assign(computation_.id_limit(), kLast);
    for (int64_t rank = 0; Op mask : order_) {
      ++rank;
      for (Ops pending = MaskSizes(*mask); !pending.empty();) {
        const Op op = pending.back();
        pending.pop_back();
        if (ranks_[op->id()] != kLast) continue;
        ranks_[op->id()] = rank;
        pending.insert(pending.end(), op->operands().begin(), op->operands().end());
      }
    }
  }

  bool ComesBefore(const Size& size, const HloInstruction& op) const {
    return ranks_[op.id()] == kLast || std::ranges::all_of(size.Symbols(), [&](const Size& symbol) {
             const Op source = scalars_.SourceOf(symbol);
             return source->is(kParameter) || ranks_[source->id()] < ranks_[op.id()];
           });
  }

  // The period and size of a mask.
  std::pair<int64_t, Size> Kept(const HloInstruction& mask, Op its_size) {
    const int64_t dim = mask.attrs<IndexAttrs>().index, stride = Strides(mask.dims())[dim];
    const int64_t length = mask.dims()[dim];
    Size size = scalars_.Of(its_size);
    if (!IsManageable(size * stride)) size = Min(Max(size, 0), length);
    return {length * stride, size * stride};
  }

  bool ReadsNoFill(const Demand& demand, const HloInstruction& mask) {
    const auto [period, size] = Kept(mask, mask.operand(1));
    return demand.contains(period) && (size - demand.at(period)).range().least >= 0;
  }

  void Visit(HloInstruction& op) {
    Demand& demand = demands_[op.id()] ? *demands_[op.id()] : demands_[op.id()].emplace();
    std::erase_if(demand, [&](const auto& each) { return !ComesBefore(each.second, op); });
    if (IsElementStep(op)) return VisitStep(op, demand);
    for (int64_t i = 0, before = 0; i < op.operand_count(); ++i) {
      // What a loop only hands on is for its caller to decide.
      if (op.IsRoot() && op.is(kTuple) && ParameterElement(*op.operand(i)) == i) continue;
      const Demand wanted =
          OfOperand(op, i, demand, before, op.is(kMask) ? op.operand(1) : nullptr);
      if (op.is(kConcatenate)) before += op.operand(i)->dims()[op.attrs<IndexAttrs>().index];
      while (op.operand(i)->is(kMask) && op.operand(i)->operand_count() == 3 &&
             ReadsNoFill(wanted, *op.operand(i))) {
        // Extents still read the size, even if no mask is left that does.
        demands_[op.operand(i)->operand(1)->id()] = Demand();
        op.SetOperand(i, op.operand(i)->operand(0));
      }
      Add(demands_[op.operand(i)->id()], wanted);
    }
  }

  // Takes the demand through the step's computation, and hands it to the step before.
  void VisitStep(const HloInstruction& step, const Demand& demand) {
    const HloComputation& work = *step.callee();
    std::vector<std::optional<Demand>> inner(work.id_limit());
    inner[work.root()->id()] = demand;
    const Ops order = work.PostOrder();
    for (Op op : std::views::reverse(order)) {
      const Op size = op->is(kMask) && op->operand(1)->is(kParameter)
                          ? step.operand(op->operand(1)->attrs<IndexAttrs>().index)
                          : nullptr;
      const Demand own = op->is(kConcatenate) ? Demand() : inner[op->id()].value_or(Demand());
      for (int64_t i = 0; i < op->operand_count(); ++i)
        Add(inner[op->operand(i)->id()], OfOperand(*op, i, own, 0, size));
    }
    std::vector<Demand> wanted;
    for (Op parameter : work.parameters())
      wanted.push_back(inner[parameter->id()].value_or(Demand()));
    if (const std::optional<Summary> summary = SummaryOf(step)) {
      wanted.push_back(
          OfRows(wanted[summary->argument], step.operand(summary->argument)->dims(), summary->dim));
    }
    for (size_t i = 0; Op x : step.operands()) {
      const bool is_handed_on =
          x->is(kGetTupleElement) && IsElementStep(*x->operand(0)) && !IsLastStep(*x->operand(0));
      if (i == wanted.size()) wanted.push_back(is_handed_on ? demand : Demand());
      Add(demands_[x->id()], wanted[i++]);
    }
  }

  // `mask_size` stands for the size, if `op` is a mask.
  Demand OfOperand(const HloInstruction& op, int64_t i, const Demand& demand, int64_t before,
                   Op mask_size) {
    const HloInstruction& x = *op.operand(i);
    if (!HasElements(op) || !HasElements(x)) return {};
    if (op.is(kReshape) || op.is(kGetTupleElement)) return demand;
    if (mask_size != nullptr && i == 0) {
      Demand within = demand;
      const auto [period, size] = Kept(op, mask_size);
      Narrow(within, period, size);
      return within;
    }
    Demand wanted;
    if (demand.empty() || x.dims().empty()) return wanted;
    const Dims shared = SharedDims(op, i), strides = Strides(x.dims());
    for (const auto& [period, size] : demand) {
      const std::optional<PeriodPlace> place = PlaceOfPeriod(period, IndexDims(op));
      if (!place) continue;
      const Size count = CeilDiv(size, place->stride);
      const int64_t d = std::ranges::find(shared, place->dim) - shared.begin();
      if (d < std::ssize(shared)) {
        if (x.dims()[d] > 1) Narrow(wanted, place->steps * strides[d], count * strides[d]);
      } else if (place->steps == IndexDims(op)[place->dim]) {
        if (const auto moved = Moved(op, i, place->dim, count, before)) {
          const int64_t stride = strides[moved->first];
          if (x.dims()[moved->first] > 1)
            Narrow(wanted, x.dims()[moved->first] * stride, moved->second * stride);
        }
      }
    }
    return wanted;
  }

  std::vector<Extent> ExtentsOf(const HloInstruction& op) {
    std::vector<Extent> extents;
    const HloInstruction& work = *(IsElementStep(op) ? op.callee()->root() : &op);
    if (Product(IndexDims(work)) * static_cast<double>(Product(InnerDims(work))) <
        kLeastLimitedWork)
      return extents;
    for (const auto& [period, size] : *demands_[op.id()]) {
      const int64_t stride = std::gcd(size.Divisor(), period);
      extents.push_back({stride, period / stride, scalars_.Emit(FloorDiv(size, stride)).op});
    }
    return extents;
  }

  static constexpr int64_t kLast = std::numeric_limits<int64_t>::max();

  HloComputation& computation_;
  const Ops order_;
  Builder builder_;
  SizeScalars scalars_;
  // By id. Nothing until a user has been visited.
  std::vector<std::optional<Demand>> demands_;
  Dims ranks_;
};

}  // namespace

std::vector<std::vector<Extent>> FindExtents(HloComputation& computation) {
  UnshareBroadcasts(computation);
  std::vector<std::vector<Extent>> extents = Analysis(computation).Run();
  extents.resize(computation.id_limit());
  return extents;
}

void CropInvariants(HloInstruction& loop, const std::vector<std::vector<Extent>>& extents) {
  const HloComputation& body = *loop.callee(0);
  const Op initial = loop.operand(0);
  const auto is_only_read = [](Op tuple) {
    return !tuple->IsRoot() &&
           std::ranges::all_of(tuple->Users(), [](Op x) { return x->is(kGetTupleElement); });
  };
  const Ops tuples = {body.parameter(0), loop.callee(1)->parameter(0), &loop};
  if (!initial->is(kTuple) || initial->uses().size() > 1 || !body.root()->is(kTuple) ||
      !std::ranges::all_of(tuples, is_only_read))
    return;
  Dims readers(initial->operand_count());
  for (Op tuple : tuples) {
    for (const Read& read : Reads(tuple)) ++readers[read.element];
  }
  Builder b(loop.parent());
  for (const auto& [reader, i] : Reads(body.parameter(0))) {
    if (readers[i] > 1 || body.root()->operand(i) != reader) continue;
    for (const auto& [stride, count, size] : extents[reader->id()]) {
      const Op outer = BeforeLoop(loop, size, 0), x = initial->operand(i);
      if (outer == nullptr) continue;
      const Op digits = b.Reshape(x, {x->shape().element_count() / count / stride, count, stride});
      initial->SetOperand(i, b.Make(kMask, {digits, outer}, IndexAttrs{1}));
      initial->SetOperand(i, b.Reshape(initial->operand(i), x->dims()));
    }
  }
}

void SetExtents(HloInstruction& fusion, const std::vector<Extent>& extents) {
  Ops operands = fusion.operands();
  for (const auto& [stride, count, size] : extents) {
    fusion.mutable_attrs<FusionAttrs>().extents.emplace_back(stride, count);
    fusion.callee()->AddParameter(size->shape());
    operands.push_back(size);
  }
  if (!extents.empty()) fusion.SetOperands(std::move(operands));
}

std::vector<Extent> TakeExtents(HloInstruction& fusion) {
  std::vector<Extent> extents;
  Ops operands = fusion.operands();
  const auto recorded = std::exchange(fusion.mutable_attrs<FusionAttrs>().extents, {});
  const int64_t first = std::ssize(operands) - std::ssize(recorded);
  for (const auto& [stride, count] : recorded) {
    extents.push_back({stride, count, operands[first + std::ssize(extents)]});
    fusion.callee()->Remove(fusion.callee()->parameter(first));
  }
  operands.resize(first);
  fusion.SetOperands(std::move(operands));
  return extents;
}

}  // namespace kiln
