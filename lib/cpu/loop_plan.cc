#include "cpu/loop_plan.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <set>
#include <tuple>

#include "cpu/thresholds.h"
#include "ir/dims.h"

namespace kiln::cpu {
namespace {

class Planner {
 public:
  Planner(const Fill& fill, AffineContext& context, const Machine& machine, bool prefers_scalars)
      : fill_(fill),
        context_(context),
        machine_(machine),
        prefers_scalars_(prefers_scalars),
        native_(NativeLanes(machine_)) {}

  // Parts that are thin go through the same cache lines again, so the box may be better off whole.
  std::vector<LoopNest> Plan() {
    std::vector<LoopNest> parts = Cut(fill_.box.size());
    size_t thick = fill_.box.size();
    while (thick > 1 && IsThin(Dims(fill_.box.begin() + thick - 1, fill_.box.end()))) --thick;
    std::vector<LoopNest> fewer = parts.size() > 1 && thick < fill_.box.size() ? Cut(thick) : parts;
    for (LoopNest& part : parts) part = PlanPart(std::move(part));
    if (fewer.size() == parts.size()) return parts;
    for (LoopNest& part : fewer) part = PlanPart(std::move(part));
    return TotalCycles(fewer) < TotalCycles(parts) ? fewer : parts;
  }

 private:
  struct Probe {
    Trace trace;
    Affine store;
    int64_t quotients() const { return trace.quotients + store.QuotientCount(); }
  };

  bool IsThin(const Dims& trailing) const {
    return Product(trailing) * ByteWidth(fill_.value->shape().Leaves()[0].type()) < kThinBytes;
  }

  Probe ProbeAt(const Index& position) const {
    return {TraceElement(*fill_.value, fill_.index(position), context_, NativeLanes(machine_)),
            fill_.offset(position)};
  }

  // The positions along one dimension from which on, or up to which, a condition is sure to hold.
  static std::set<int64_t> Seams(const Conditions& conditions, const Affine& variable) {
    std::set<int64_t> seams = {0, variable.max() + 1};
    for (const Affine& condition : conditions) {
      const int64_t factor = condition.FactorOf(variable);
      if (factor == 0 || condition.QuotientCount() > 0) continue;
      const int64_t least = (condition - variable * factor).min();
      const int64_t seam = factor > 0 ? CeilDiv(-least, factor) : FloorDiv(least, -factor) + 1;
      if (seam > 0 && seam <= variable.max()) seams.insert(seam);
    }
    return seams;
  }

  // Cuts along each of the first dimensions in turn, and goes on with the largest part only.
  std::vector<LoopNest> Cut(size_t dims) const {
    LoopNest rest = {.origin = Dims(fill_.box.size()), .box = fill_.box};
    const HloInstruction* core = fill_.value;
    if (core->is(Opcode::kTranspose)) core = core->operand(0);
    const bool is_concatenation = core->is(Opcode::kConcatenate);
    if (!is_concatenation && Product(fill_.box) < kMinElementsToCut) return {rest};
    const Index position = context_.Variables(fill_.box);
    const Trace trace = ProbeAt(position).trace;

    std::vector<LoopNest> parts;
    for (size_t dim = 0; dim < dims; ++dim) {
      const std::set<int64_t> seams = Seams(trace.conditions, position[dim]);
      const auto count = static_cast<int64_t>(parts.size() + seams.size());
      if (!is_concatenation && count * trace.size > kMaxCutSize) continue;
      std::vector<LoopNest> cuts;
      for (auto low = seams.begin(), high = std::next(low); high != seams.end(); low = high++) {
        cuts.push_back(rest);
        cuts.back().origin[dim] = *low;
        cuts.back().box[dim] = *high - *low;
      }
      const auto largest = std::max_element(
          cuts.begin(), cuts.end(), [&](auto& a, auto& b) { return a.box[dim] < b.box[dim]; });
      rest = *largest;
      cuts.erase(largest);
      parts = Join(std::move(parts), cuts);
    }
    parts.push_back(rest);
    return parts;
  }

  static LoopNest Joined(LoopNest nest, size_t dim) {
    nest.sizes[dim] *= nest.sizes[dim + 1];
    nest.sizes.erase(nest.sizes.begin() + dim + 1);
    nest.limited.erase(nest.limited.begin() + dim + 1);
    return nest;
  }

  int64_t Quotients(const LoopNest& nest) const {
    return ProbeAt(nest.Position(context_.Variables(nest.sizes))).quotients();
  }

  // Whether what the elements do not share takes more than a few ops.
  bool HasCostlyLanes(const LoopNest& nest) const {
    const Index at = context_.Variables(nest.sizes);
    const Trace trace = ProbeAt(nest.Position(at)).trace;
    return trace.conditions.empty() && trace.cycles > kExpensiveCycles;
  }

  LoopNest PlanPart(LoopNest nest) const {
    for (int64_t dim = 0; dim < std::ssize(nest.box); ++dim) {
      if (nest.box[dim] == 1) continue;
      nest.sizes.push_back(nest.box[dim]);
      nest.limited.push_back(fill_.is_limited(dim) ? dim : -1);
    }
    if (nest.sizes.empty()) std::tie(nest.sizes, nest.limited) = std::pair(Dims{1}, Dims{-1});
    const int64_t quotients = Quotients(nest);
    for (size_t dim = nest.sizes.size() - 1; dim-- > 0;) {
      if (nest.limited[dim + 1] >= 0) continue;
      if (LoopNest joined = Joined(nest, dim); Quotients(joined) <= quotients) nest = joined;
    }

    const auto last = static_cast<int64_t>(nest.sizes.size()) - 1;
    LoopNest best = Vectorised(nest, last, 1);
    const bool stays_scalar = prefers_scalars_ && !HasCostlyLanes(nest);
    const auto consider = [&](const LoopNest& candidate, int64_t dim, int64_t lanes) {
      // A limited loop's last step is whole, so it should not be much wider than what is left.
      const int64_t limited = candidate.limited[dim];
      if (stays_scalar || (limited >= 0 && lanes > kMostLimitedRegisters * native_ &&
                           lanes > candidate.sizes[dim] / candidate.box[limited] * native_))
        return;
      LoopNest option = Vectorised(candidate, dim, std::min(lanes, candidate.sizes[dim]));
      if (option.cycles < best.cycles) best = std::move(option);
    };
    for (int64_t dim = last; dim >= 0; --dim) {
      for (int lanes = native_;
           lanes <= kMostLoopRegisters * native_ && lanes < 2 * nest.sizes[dim] + native_;
           lanes *= 2) {
        consider(nest, dim, lanes);
      }
    }
    // Short last dimensions as one: whole rows side by side in a vector, or a square's columns.
    LoopNest joined = nest;
    for (int64_t dim = last - 1; dim >= 0 && IsThin({joined.sizes.back()}); --dim) {
      const int64_t row = joined.sizes.back();
      if (dim + 1 < last) consider(joined, dim, native_);
      if (joined.limited[dim + 1] >= 0) break;
      joined = Joined(joined, dim);
      if (row > kLongestSharedRow) continue;
      consider(joined, dim, row * native_);
      if (const int64_t whole = std::lcm<int64_t>(row, native_); whole < row * native_)
        consider(joined, dim, whole);
    }
    OrderLoops(best);
    return best;
  }

  LoopNest Vectorised(LoopNest nest, int64_t dim, int64_t lanes) const {
    Dims steps = nest.sizes;
    steps[dim] /= lanes;
    Index at = context_.Variables(steps);
    const Affine innermost = at.back();
    at[dim] = at[dim] * lanes + context_.Lane(static_cast<int>(lanes));
    const Probe probe = ProbeAt(nest.Position(at));

    nest.vector_dim = dim;
    nest.widths.assign(steps.size(), 1);
    nest.widths[dim] = static_cast<int>(lanes);
    nest.transposes = dim + 1 < steps.size() && lanes == native_ &&
                      fill_.value->shape().is_array() && probe.store.FactorOf(innermost) == 1 &&
                      probe.store.QuotientCount() == 0;
    double store = lanes == 1 || IsContiguous(probe.store)
                       ? kStoreFactor * AccessCycles(probe.store, NativeLanes(machine_))
                       : kLaneCycles * static_cast<double>(lanes);
    if (nest.transposes) {
      nest.widths.back() = static_cast<int>(std::min<int64_t>(native_, nest.sizes.back()));
      store = kTransposeCycles * native_ / nest.widths.back();
    }

    // A narrow last step costs only the registers that it uses.
    const int64_t unit = std::min<int64_t>(lanes, native_);
    const int64_t rows = Product(nest.sizes) / nest.sizes[dim];
    const double count = static_cast<double>(rows) *
                         static_cast<double>(RoundUp(nest.sizes[dim], unit)) /
                         static_cast<double>(lanes);
    nest.cycles = count * (probe.trace.cycles + store + kStepCycles);
    const bool is_long = Product(IndexDims(*fill_.value)) >= kMinElementsToDouble;
    const bool is_very_long = Product(IndexDims(*fill_.value)) >= kMinElementsToFillRegisters;
    const int64_t registers = is_very_long ? machine_.vector_registers / kRegistersOfChain : 2;
    const bool doubles = lanes <= registers * native_ && is_long;
    const bool shares_rows = lanes % native_ == 0 && probe.quotients() > 0 && is_long;
    if (lanes > native_ && probe.trace.size * CeilDiv(lanes, native_) >
                               (doubles || shares_rows ? kMaxDoubledSize : kMaxWidenedSize)) {
      nest.cycles = std::numeric_limits<double>::infinity();
    }
    return nest;
  }

  // The loops that move least through memory go innermost.
  void OrderLoops(LoopNest& nest) const {
    const Index at = context_.Variables(nest.sizes);
    const Probe probe = ProbeAt(nest.Position(at));
    std::vector<double> distance;
    for (const Affine& variable : at) {
      double sum = static_cast<double>(std::abs(probe.store.FactorOf(variable)));
      for (const Trace::Load& load : probe.trace.loads) {
        const bool is_near = load.source->shape().byte_size() <= machine_.l2_bytes / 4;
        sum += load.count * (is_near ? 1 : kFarLoadCycles / kOpCycles) *
               static_cast<double>(std::abs(load.offset.FactorOf(variable)));
      }
      distance.push_back(sum);
    }
    nest.order = Sequence(0, at.size());
    if (probe.quotients() > 0) return;
    // The vector's loop comes last, but for thin dimensions after it, which share its cache lines.
    const bool has_thin_rows =
        IsThin(Dims(nest.sizes.begin() + nest.vector_dim + 1, nest.sizes.end()));
    const auto key = [&](int64_t dim) {
      const bool is_thin = has_thin_rows && dim > nest.vector_dim;
      return std::tuple(is_thin, nest.widths[dim] > 1, -distance[dim], dim);
    };
    std::ranges::sort(nest.order, {}, key);
  }

  const Fill& fill_;
  AffineContext& context_;
  const Machine& machine_;
  bool prefers_scalars_;
  int native_;
};

}  // namespace

Index LoopNest::Position(const Index& at) const {
  Index position = Reshape(at, sizes, box);
  for (size_t i = 0; i < position.size(); ++i) position[i] = position[i] + origin[i];
  return position;
}

Fill WholeFill(const HloInstruction& value) {
  const Dims& dims = IndexDims(value);
  return {&value, dims, [](const Index& position) { return position; },
          [&dims](const Index& position) { return Linearize(position, dims); }};
}

std::vector<LoopNest> PlanLoops(const Fill& fill, AffineContext& context, const Machine& machine,
                                bool prefers_scalars) {
  return Planner(fill, context, machine, prefers_scalars).Plan();
}

double TotalCycles(const std::vector<LoopNest>& nests) {
  double cycles = 0;
  for (const LoopNest& nest : nests) cycles += nest.cycles;
  return cycles;
}

}  // namespace kiln::cpu
